"""The module under test is whichever this Python imports: that of the test kit, or that of an installed wheel."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import memtally
from memtally._command import command_path

SOURCE = Path(__file__).resolve().parents[2]
KIT = Path(os.environ["MEMTALLY_TEST_KIT"])
ON_GPU = bool(os.environ.get("MEMTALLY_TEST_ON_GPU"))
MIB = 1 << 20
COMMAND = command_path()
on_gpu = pytest.mark.skipif(not ON_GPU, reason="this needs a real GPU")
on_fake = pytest.mark.skipif(ON_GPU, reason="this needs the fake driver")


class Workspace:
    def __init__(self, folder):
        self.folder = folder
        (folder / "tmp").mkdir()
        paths = [Path(memtally.__file__).parent.parent, KIT / "scripts"]
        self.variables = dict(os.environ, TMPDIR=str(folder / "tmp"))
        if not ON_GPU:
            paths.append(KIT / "fake/site-packages")
            self.variables.update(LD_LIBRARY_PATH=f"{KIT}/fake/driver:{KIT}/fake/nvml", CUDA_HOME=f"{KIT}/fake/toolkit")
        self.variables["PYTHONPATH"] = ":".join(map(str, paths))
        self.started = []

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def start(self, *command, **variables):
        self.started.append(subprocess.Popen(
            list(map(str, command)), cwd=self.folder, env={**self.variables, **variables}, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True))
        return self.started[-1]

    def run(self, *command, status=0, **variables):
        process = self.start(*command, **variables)
        out, err = process.communicate(timeout=300)
        assert status is None or process.returncode == status, out + err
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def memtally(self, *arguments, **options):
        return self.run(COMMAND, *arguments, **options)

    def python(self, script, before=(), **variables):
        """Runs a script that makes its own assertions, and in which memtally may print nothing."""
        self.write("job.py", script)
        outcome = self.run(*before, sys.executable, "job.py", **variables)
        assert "memtally" not in outcome.stderr
        return outcome.stdout

    def record(self, name, *scenario, flags=(), **options):
        self.memtally("run", "-q", "-o", name, *flags, "--", KIT / "bin/scenarios", *scenario, **options)
        return self.folder / name


def wait_for(answer, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := answer()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)
    return found


@pytest.fixture
def here(tmp_path):
    workspace = Workspace(tmp_path)
    yield workspace
    for process in workspace.started:
        if process.poll() is None:
            os.killpg(process.pid, 9)
            process.communicate()
