"""memtally.open(), and the module in a notebook."""

import html
import json
import os
import shutil

import nbclient
import nbformat
import pandas
import pyarrow
import pytest
from conftest import MIB, SOURCE

import memtally

LEAK = SOURCE / "examples/train_leak.db"


def test_its_answers_are_the_commands(here):
    def printed(*arguments):
        return json.loads(here.memtally(*arguments, "--json", LEAK).stdout)

    recording = memtally.open(LEAK)
    assert recording.report() == printed("report")
    assert recording.report(top=1, range="backward", start=1.5) == printed(
        "report", "--top", "1", "--range", "backward", "--from", "1.5s")
    assert recording.leaks() == printed("leaks") and recording.leaks()["growing"]
    assert recording.fit(card="24GiB") == recording.fit(card=24 << 30) == printed("fit", "--card", "24GiB")
    assert str(recording) == here.memtally("report", LEAK).stdout


def test_tables_add_up_to_the_report_in_pandas_and_arrow():
    recording = memtally.open(LEAK)
    in_use = recording.report()["processes"][0]["devices"][0]["in_use"]
    sites = pandas.DataFrame(recording.sites()).query("layer == 'in_use'")
    assert sites.bytes_at_peak.sum() == in_use["peak_bytes"]
    assert sites.location.iloc[0] == in_use["peak_sites"][0]["location"]
    blocks = recording.blocks(layer="in_use")
    assert pyarrow.table(blocks).num_rows == in_use["count"]
    frame = blocks.to_pandas()
    assert frame.bytes.sum() == in_use["total_bytes"]
    assert frame.bytes[frame.end_ns.isna()].sum() == in_use["live_at_end_bytes"]
    assert recording.blocks(layer="managed").to_arrow().schema.field("bytes").type == pyarrow.int64()


def test_names_stay_as_they_are(here, monkeypatch):
    name = "-=a,\"b\" é\n.py"
    here.write(name, "import torch; torch.empty(512, torch.uint8, 'cuda')")
    here.memtally("run", "-q", "-o", "./--odd [1].db", "--", "python3", "./" + name)
    monkeypatch.chdir(here.folder)
    recording = memtally.open("--odd [1].db")
    monkeypatch.chdir("/")
    assert {os.path.basename(file) for file in recording.blocks(layer="in_use")["file"]} == {name}


@pytest.mark.parametrize("name", ["missing.db", "cut.db", "text.db"])
def test_a_bad_file_raises_the_commands_message(here, name):
    shutil.copy(LEAK, here.folder / "cut.db")
    os.truncate(here.folder / "cut.db", 50_000)
    here.write("text.db", "no recording")
    with pytest.raises(memtally.Error) as raised:
        memtally.open(here.folder / name)
    assert f"memtally: {raised.value}\n" == here.memtally("report", here.folder / name, status=2).stderr


def test_importing_it_starts_and_loads_nothing(here):
    here.python("""
        import os, sys
        sys.addaudithook(lambda event, _: event.startswith(("subprocess", "os.fork", "os.mkdir")) and os._exit(3))
        import memtally
        assert len(os.listdir("/proc/self/task")) == 1 and not {"pandas", "pyarrow", "pytest"} & set(sys.modules)
        assert not any(name in open("/proc/self/maps").read() for name in ("libmemtally", "libcuda"))
    """)


def test_a_notebook_shows_the_page_and_measures_cells(here):
    cells = [
        "import memtally, torch\ndef take(mib): return torch.empty(mib << 20, torch.uint8, 'cuda')\nearlier = take(8)",
        f"memtally.open({str(LEAK)!r})",
        "%%memtally step\ndel earlier\nkept = torch.empty(20 << 20, torch.uint8, 'cuda')\n6 * 7",
        "step.in_use.net_bytes",
        "%%memtally\ntake(3)\nraise KeyError('on purpose')",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=120, allow_errors=True).execute(env=here.variables, cwd=here.folder)
    _, page, measured, variable, failed = (cell.outputs for cell in notebook.cells)

    def printed(outputs):
        return "".join(each.get("text", "") for each in outputs)

    assert html.escape(memtally.open(LEAK).html()) in page[0].data["text/html"]
    assert "in use             12.0 MiB     12.0 MiB" in printed(measured)
    assert ":3 in <module>" in printed(measured)
    assert [each.data["text/plain"] for each in measured if each.output_type == "execute_result"] == ["42"]
    assert variable[0].data["text/plain"] == str(12 * MIB)
    assert [each.ename for each in failed if each.output_type == "error"] == ["KeyError"]
    assert "3.0 MiB" in printed(failed)
