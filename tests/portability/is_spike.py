#!/usr/bin/env python3
"""is_spike.py MEMTALLY RECORDING: fails unless it has the figures and lines of examples/spike.db, made on a GPU."""
import json
import os
import subprocess
import sys


def figures(recording):
    job = json.loads(subprocess.check_output([sys.argv[1], "report", "--json", recording]))
    device = job["processes"][0]["devices"][0]
    usage = device["allocated"]
    sites = [(site["bytes"], [frame["line"] for frame in site["stack"] if (frame["file"] or "").endswith("spike.cpp")])
             for site in usage["peak_sites"]]
    return job["complete"], usage["peak_bytes"], usage["total_bytes"], usage["count"], device["launches"], sites


expected = figures(os.path.join(os.path.dirname(__file__), "../../examples/spike.db"))
found = figures(sys.argv[2])
if found != expected or not all(lines for _, lines in found[-1]):
    sys.exit("%s has %s, and not %s" % (sys.argv[2], found, expected))
