#!/usr/bin/env python3
"""score.py MEMTALLY RECORDINGS PROGRAMS [PERCENT]: scores the verdicts on recordings of programs with known answers.

RECORDINGS is an archive from record.sh, or a folder. A program that grows has a comment "blame: CAUSE" on the line
that must be named first, and any further causes in that comment must be listed too. A program without one is healthy.
This fails if a healthy program is accused, or if fewer than PERCENT of all verdicts are right.
"""

import json
import pathlib
import re
import subprocess
import sys
import tempfile


def expected_in(program):
    for number, line in enumerate(program.read_text().splitlines(), 1):
        if found := re.search(r"blame: (.+)", line):
            return f"{program.name}:{number}", found[1].split()
    return None, []


def judge(memtally, recording, program):
    """Returns what is wrong with the verdict, or None."""
    line, causes = expected_in(program)
    growing = json.loads(subprocess.check_output([memtally, "leaks", "--json", recording]))["growing"]
    if not growing:
        return "missed" if causes else None
    first = growing[0]
    if not causes:
        return "accused: " + first["verdict"]
    # Format 2 has no line for a stream, and the report says so.
    has_line = first["location"].startswith(line + " ") or "Record again" in first["advice"]
    if has_line and first["cause"] == causes[0] and set(causes) <= {each["cause"] for each in growing}:
        return None
    return f"expected {causes} at {line}, but got {first['cause']}: {first['verdict']}"


def main(memtally, recordings, programs, percent=95):
    with tempfile.TemporaryDirectory() as folder:
        if pathlib.Path(recordings).is_dir():
            folder = recordings
        else:
            subprocess.run(["tar", "-xf", recordings, "-C", folder], check=True)
        sources = {path.stem: path for path in pathlib.Path(programs).iterdir()}
        faults = {path.stem: judge(memtally, path, sources[path.stem]) for path in pathlib.Path(folder).glob("*.db")
                  if path.stem in sources}
    for name, fault in sorted(faults.items()):
        if fault:
            print(f"{name}: {fault}")
    right = sum(fault is None for fault in faults.values())
    accused = sum(str(fault).startswith("accused") for fault in faults.values())
    healthy = sum(not expected_in(sources[name])[1] for name in faults)
    print(f"{right} of {len(faults)} verdicts are right, and {accused} of {healthy} healthy programs are accused.")
    return 0 if faults and accused == 0 and 100 * right >= int(percent) * len(faults) else 1


sys.exit(main(*sys.argv[1:]))
