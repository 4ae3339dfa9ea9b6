"""top --json and metrics, with a real Prometheus."""

import json
import re
import socket
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request

import pytest
from conftest import COMMAND, MIB, SOURCE, wait_for
from test_json_schemas import validator_for

HOSTILE = 'a"} 1\\n\\xff{\\\\'
LEAKING_JOB = f"""
    import os, time, torch
    kept = []
    step = compile("kept.append(torch.empty(8 << 20, torch.uint8, 'cuda'))", '{HOSTILE}', "exec")
    while not os.path.exists("stop"):
        exec(step)
        time.sleep(0.02)
"""


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as answer:
        return answer.read().decode()


def check_with_promtool(text):
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def start_job(here):
    here.write("job.py", LEAKING_JOB)
    return here.start(COMMAND, "run", "-q", "-o", "app.db", "--", sys.executable, "job.py", RANK="3")


def start_server(here, address="0"):
    server = here.start(COMMAND, "metrics", "--listen", address, "app.db")
    return next(re.search(r"http://(.+)/metrics", line)[1] for line in server.stderr if "serving" in line)


def samples_of(text, name):
    return {labels: float(value) for labels, value in re.findall(rf"^memtally_{name}({{.*}}) (\S+)$", text, re.M)}


@pytest.mark.parametrize("name", ["examples/train_leak.db", "examples/out_of_memory.db", "tests/formats/1/job.db"])
def test_metrics_are_the_reports_figures_and_pass_promtool(here, name):
    text = here.memtally("metrics", "--top", "2", SOURCE / name).stdout
    check_with_promtool(text)
    peaks = samples_of(text, "peak_bytes")
    for process in json.loads(here.memtally("report", "--json", SOURCE / name).stdout)["processes"]:
        for device in process["devices"] if not process["launcher"] else []:
            place = [f'pid="{process["pid"]}"', f'gpu="{device["index"]}"']

            def values(samples, *labels):
                return [value for key, value in samples.items() if all(each in key for each in [*place, *labels])]

            for layer in ("footprint", "allocated", "in_use"):
                assert values(peaks, f'layer="{layer}"') == ([device[layer]["peak_bytes"]] if device[layer] else [])
                assert len(values(samples_of(text, "site_bytes"), f'layer="{layer}"')) <= 2
            assert values(samples_of(text, "refusals_total")) == [sum(each["count"] for each in device["failures"])]


def test_the_alert_rules_pass_promtool_and_fire_only_for_a_running_job(here):
    rules = SOURCE / "examples/alerts.yml"
    here.run("promtool", "check", "rules", rules)
    series = [{"series": f'memtally_{name}{{recording="{job}",program="a.py",gpu="0",host="h"}}', "values": values}
              for job, running in (("live", 1), ("over", 0))
              for name, values in (("until_full_seconds", "1800+0x9"), ("process_running", f"{running}+0x9"))]
    expected = {"exp_labels": {"severity": "critical", "recording": "live", "program": "a.py", "gpu": "0", "host": "h"},
                "exp_annotations": {"summary": "a.py will fill GPU 0 of h in 30m 0s."}}
    here.write("test.yml", json.dumps({"rule_files": [str(rules)], "tests": [{
        "interval": "1m", "input_series": series,
        "alert_rule_test": [{"eval_time": "5m", "alertname": "GpuFullWithinTheHour", "exp_alerts": [expected]}]}]}))
    here.run("promtool", "test", "rules", "test.yml")
    known = here.memtally("metrics", SOURCE / "examples/train_leak.db").stdout
    assert all(f"# TYPE {name} " in known for name in re.findall(r"memtally_\w+", rules.read_text()))


def test_prometheus_scrapes_a_live_job(here):
    target = start_server(here)
    assert target.startswith("127.0.0.1:") and fetch(f"http://{target}/metrics").endswith("memtally_up 0\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = "127.0.0.1:%d" % free.getsockname()[1]
    here.write("prometheus.yml", json.dumps({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(SOURCE / "examples/alerts.yml")],
        "scrape_configs": [{"job_name": "gpu", "static_configs": [{"targets": [target]}]}]}))
    here.start("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error",
               f"--web.listen-address={address}")
    job = start_job(here)

    def query(expression):
        try:
            return json.loads(fetch(f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"))[
                "data"]["result"]
        except OSError:
            return []

    site = wait_for(lambda: query("memtally_site_growth_bytes_per_second"))[0]["metric"]
    assert (site["rank"], site["gpu"], site["layer"]) == ("3", "0", "in_use")
    assert site["location"].startswith('a"} 1\\x0aÿ{\\:1 in <module>')
    wait_for(lambda: query('ALERTS{alertname="GpuFullWithinTheHour"}'))
    check_with_promtool(fetch(f"http://{target}/metrics"))
    here.write("stop", "")
    assert job.wait() == 0
    wait_for(lambda: query("memtally_process_running == 0"))
    report = json.loads(here.memtally("report", "--json", "app.db").stdout)
    assert report["complete"]
    assert float(query('memtally_peak_bytes{layer="in_use"}')[0]["value"][1]) == report["processes"][0]["devices"][0][
        "in_use"]["peak_bytes"]


def test_the_server_has_only_the_metrics_and_names_a_bad_address(here):
    here.record("app.db", "tiny")
    target = start_server(here, " localhost:0 ")
    for path in ("/", "/app.db", "/metrics/../app.db"):
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(f"http://{target}{path}")
    assert fetch(f"http://{target}/metrics") == here.memtally("metrics", "app.db").stdout
    first = start_server(here)
    assert "already in use" in here.memtally("metrics", "--listen", first, "app.db", status=2).stderr
    for address in ("", "localhost", ":65536", "::1:80", "http://localhost:80"):
        assert "is no port or address" in here.memtally("metrics", "--listen", address, "app.db", status=2).stderr
    assert "no such file" in here.memtally("metrics", "gone.db", status=2).stderr


def test_top_prints_an_object_a_line_until_the_job_ends(here):
    start_job(here)
    views = []
    for line in here.start(COMMAND, "top", "--json", "--interval", "100ms", "app.db").stdout:
        views.append(json.loads(line))
        validator_for("top").validate(views[-1])
        if views[-1]["processes"][0]["growing"]:
            here.write("stop", "")
    first, last = views[0]["processes"][0], views[-1]["processes"][0]
    assert (first["ended"], last["ended"]) == ("running", "exit")
    assert last["devices"][0]["in_use"]["sites"][0]["bytes"] == last["devices"][0]["in_use"]["bytes"] >= 64 * MIB


def test_a_damaged_file_takes_no_other_jobs_metrics_along(here):
    here.record("runs/good.db", "tiny")
    (here.folder / "runs/cut.db").write_bytes((SOURCE / "examples/train.db").read_bytes()[:50_000])
    outcome = here.memtally("metrics", "runs")
    assert "memtally_complete 0" in outcome.stdout and samples_of(outcome.stdout, "peak_bytes")
    assert "runs/cut.db" in outcome.stderr
