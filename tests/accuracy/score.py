#!/usr/bin/env python3
"""score.py MEMTALLY [ARCHIVE...]: compares memtally's answers with the truth that measure.py has measured.

It prints each comparison, and then the table that docs/fit.md has. It fails if a figure is outside its bound.
An ARCHIVE may also be a folder. Without any, it takes those beside it, and also fails if the manual's table differs.
"""

import collections
import json
import pathlib
import subprocess
import sys
import tempfile

MIB = 1 << 20
EXPANDABLE = "expandable_segments:True"
# Each row of the table has a name, what it is compared with, and the largest error that passes, in percent.
ROWS = {
    "roles": ("Weights, gradients and optimizer", "PyTorch's own tensors", 2),
    "other": ('The role "other"', "The in-use peak", 2),
    "reserve": ("Reserve, default and expandable", "`max_memory_reserved()`", 3),
    "settings": ("Reserve, with the two other settings", "`max_memory_reserved()`", 10),
    "smallest": ("Smallest cache, default and expandable", "Bisecting the real job under a limit", 3),
    "back": ("Default allocator, from a run with expandable segments", "Reserve and smallest cache, as above", 10),
    "pools": ("Reserve and smallest cache of CuPy and `cudaMallocAsync`", "The pool's own figure, and bisecting", 10),
    "peak": ("Peak at 2 and 12 times the larger size", "The real run", 3),
    "advice": ("The saving of each piece of advice", "The job with the advice followed", 10),
}


class Scores:
    def __init__(self, memtally):
        self.memtally = memtally
        self.errors = collections.defaultdict(list)

    def device_in(self, *arguments):
        answer = json.loads(subprocess.check_output([self.memtally, *map(str, arguments), "--json"]))
        return next(device for process in answer["processes"] for device in process["devices"])

    def add(self, row, what, answer, truth, whole=None):
        error = 100 * abs(answer - truth) / max(whole or truth, 1)
        self.errors[row].append(error)
        print(f"{'' if error <= ROWS[row][2] else 'OUTSIDE':8}{what:66}"
              f"{answer / MIB:10.1f}{truth / MIB:10.1f} MiB{error:7.2f}%")

    def score_roles(self, name, recording, truth):
        in_use = self.device_in("report", recording)["in_use"]
        roles = {each["role"]: each["bytes"] for each in in_use["roles"]}
        assert sum(roles.values()) == in_use["peak_bytes"]
        for role, size in truth.items():
            if size or roles[role]:
                self.add("roles", f"{name}: {role}", roles[role], size)
        self.add("other", f"{name}: other", roles["other"], 0, in_use["peak_bytes"])

    def score_options(self, name, fit, truths, recorded_setting):
        options = {each["setting"] or recorded_setting: each for each in fit["options"]}
        options.setdefault("", options.get("expandable_segments:False"))
        for setting, truth in truths.items():
            if setting not in options:
                continue
            rows = ("reserve", "smallest") if setting in ("", EXPANDABLE) else ("settings", None)
            if "in_use" not in truth:
                rows = ("pools", "pools")
            elif recorded_setting and not setting:
                rows = ("back", "back")
            keys = ("reserved_peak_bytes", "smallest_cache_bytes")
            for row, figure, key in zip(rows, ("reserved", "smallest"), keys):
                if row:
                    self.add(row, f"{name}, {setting or 'default'}: {figure}", options[setting][key], truth[figure])

    def score_advice(self, name, recording, truth):
        changes = {each["kind"]: each for each in self.device_in("report", recording)["changes"] or []}
        for kind in truth["advice"]:
            change = changes[kind]
            after = truth["changes"].get(kind) or next(
                peaks for setting, peaks in truth["settings"].items() if setting and setting in change["change"])
            figure = {"reserved_peak": "reserved", "in_use_peak": "in_use"}[change["of"]]
            saved = truth["settings"][""][figure] - after[figure]
            self.add("advice", f"{name}: {kind}", change["saves_bytes"], saved, change["saves_bytes"])

    def score_job(self, path):
        name, truth = path.stem, json.loads(path.read_text())
        recordings = [path.with_name(f"{name}-{size}.db") for size in truth["sizes"]]
        for size, recording in zip(truth["sizes"], recordings):
            if truth["roles"][str(size)]:
                self.score_roles(recording.stem, recording, truth["roles"][str(size)])
        self.score_options(name, self.device_in("fit", recordings[-1]), truth["settings"], "")
        for recording in path.parent.glob(f"{name}-*-expandable.db"):
            self.score_options(recording.stem, self.device_in("fit", recording), truth["settings"], EXPANDABLE)
        for size, peaks in truth["larger"].items():
            fit = self.device_in("fit", "--sizes", "{},{}".format(*truth["sizes"]), "--at", size, *recordings)
            if "in_use" in peaks:
                self.add("peak", f"{name}: peak at {size}", fit["predicted"]["in_use_peak_bytes"], peaks["in_use"])
        self.score_advice(name, recordings[-1], truth)

    def table(self):
        lines = ["| Figure | Compared with | Cases | Median error | Largest error |", "|---|---|---|---|---|"]
        for row, (name, against, _) in ROWS.items():
            errors = sorted(self.errors[row]) or [float("nan")]
            median = errors[len(errors) // 2]
            lines.append(f"| {name} | {against} | {len(errors)} | {median:.1f}% | {errors[-1]:.1f}% |")
        return "\n".join(lines)


def main(memtally, *archives):
    scores = Scores(memtally)
    here = pathlib.Path(__file__).resolve().parent
    for archive in archives or sorted(here.glob("*.tar.xz")):
        with tempfile.TemporaryDirectory() as folder:
            if pathlib.Path(archive).is_dir():
                folder = archive
            else:
                subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
            for path in sorted(pathlib.Path(folder).glob("*.json")):
                scores.score_job(path)
    print(scores.table())
    if not archives and scores.table() not in (here / "../../docs/fit.md").read_text():
        print("docs/fit.md does not have this table.")
        return 1
    return 0 if all(scores.errors[row] and max(scores.errors[row]) <= ROWS[row][2] for row in ROWS) else 1


sys.exit(main(*sys.argv[1:]))
