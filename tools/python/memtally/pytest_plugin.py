"""The option --memtally, and the marks limit_gpu_memory and no_gpu_leak. Other tests are left alone."""

from __future__ import annotations

import contextlib
import functools
import gc
import heapq
import inspect
import unittest
from typing import Any, Generator

import pytest

from memtally import _library, _verdicts
from memtally._command import Error
from memtally._measurement import Measurement, human_bytes, measure

_LISTED = 10


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("memtally").addoption(
        "--memtally", action="store_true", help=f"list the {_LISTED} tests that take the most GPU memory")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "limit_gpu_memory(size): fail the test if its GPU memory rises by more than this, such as '2GiB'")
    config.addinivalue_line("markers", "no_gpu_leak: fail the test if it leaves GPU memory behind")
    config.pluginmanager.register(_Plugin(config.getoption("memtally")), "memtally-tests")


def _limit_of(item: pytest.Item) -> int | None:
    mark = item.get_closest_marker("limit_gpu_memory")
    if mark is None:
        return None
    arguments = [*mark.args, *mark.kwargs.values()]
    try:
        if len(arguments) != 1:
            raise Error("it takes one size, such as '2GiB'")
        size = str(arguments[0]).strip()
        if size.isdigit() and 0 < int(size) < 1024:
            raise Error(f"{size} has no unit. Write it as in '{size}GiB' or '{size}B'")
        return _library.parse_size(size)
    except Error as error:
        problem = f"limit_gpu_memory: {error}"
    pytest.fail(problem, pytrace=False)


def _forbids_leaks(item: pytest.Item) -> bool:
    mark = item.get_closest_marker("no_gpu_leak")
    if mark is not None and (mark.args or mark.kwargs):
        pytest.fail("no_gpu_leak takes no argument", pytrace=False)
    return mark is not None


def _is_marked(item: pytest.Item) -> bool:
    return any(item.get_closest_marker(name) for name in ("limit_gpu_memory", "no_gpu_leak"))


def _is_plain_unittest(item: Any) -> bool:
    is_test_case = issubclass(getattr(item, "cls", None) or object, unittest.TestCase)
    return is_test_case and not inspect.iscoroutinefunction(item.obj)


class _Plugin:
    """Under xdist, the workers measure. What the summary needs travels to the controller on each test's report."""

    def __init__(self, lists_tests: bool) -> None:
        self.lists_tests = lists_tests
        self.measured: Measurement | None = None
        self.highest_peaks = [0] * _LISTED  # This is a heap.
        self.hungriest: list[tuple[int, str, str]] = []
        self.unmeasured: dict[str, int] = {}
        self.has_measured = False
        if lists_tests:
            _library.follow_cupy()

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.measured = None
        # A mark that is written wrongly is an error even where nothing can be measured.
        _limit_of(item)
        _forbids_leaks(item)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        if not self.lists_tests and not _is_marked(item):
            yield
        elif _is_plain_unittest(item):
            # For these, the call also runs setUp and tearDown, which are the test's fixtures.
            method = item.obj
            item.obj = self.measuring(item)(method)
            yield
            item.obj = method
        else:
            with self.measuring(item):
                yield

    @contextlib.contextmanager
    def measuring(self, item: pytest.Item) -> Generator[None, None, None]:
        # Garbage from earlier tests would otherwise be freed during this one, and hide some of its peak.
        if _is_marked(item):
            gc.collect()
        with measure() as measured:
            yield
            if item.get_closest_marker("no_gpu_leak"):
                gc.collect()
        self.measured = measured

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        # A subtest has a report of its own, which may come while the measurement is still open.
        measured, self.measured = self.measured, None
        # The failure is put in the call, where other plugins, such as that of xfail, look for it.
        if measured is not None and call.excinfo is None:
            call.excinfo = pytest.CallInfo.from_call(functools.partial(self.judge, item, measured), "call").excinfo
        report = (yield).get_result()
        if measured is None or report.skipped:
            return
        if measured.why_unknown is not None:
            report.memtally = {"why_unknown": measured.why_unknown, "is_marked": _is_marked(item)}
        else:
            report.memtally = self.entry_for(measured) if self.lists_tests else {}

    def judge(self, item: pytest.Item, measured: Measurement) -> None:
        if measured.why_unknown is not None:
            return
        limit = _limit_of(item)
        problems = [_verdicts.over_limit(measured, limit) if limit is not None else None,
                    _verdicts.leak(measured) if _forbids_leaks(item) else None]
        if any(problems):
            pytest.fail("\n".join(filter(None, problems)), pytrace=False)

    def entry_for(self, measured: Measurement) -> dict[str, Any]:
        """Naming stacks takes a while, so it is done only for a test that may make the list."""
        if _verdicts.peak_bound(measured) <= self.highest_peaks[0]:
            return {}
        peak, sites = _verdicts.own_peak(measured)
        heapq.heappushpop(self.highest_peaks, peak)
        return {"peak": peak, "location": sites[0].location if sites else ""}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        entry = getattr(report, "memtally", None)
        if entry is None:
            return
        if "why_unknown" in entry:
            self.unmeasured[entry["why_unknown"]] = self.unmeasured.get(entry["why_unknown"], 0) + entry["is_marked"]
            return
        self.has_measured = True
        if entry.get("peak"):
            self.hungriest.append((entry["peak"], report.nodeid, entry["location"]))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = [f"{human_bytes(peak):>12}  {test}  {location}"
                 for peak, test, location in heapq.nlargest(_LISTED, self.hungriest)]
        if self.lists_tests and self.has_measured and not lines:
            lines.append("No test took GPU memory.")
        for reason, marked in self.unmeasured.items():
            if marked != 0:
                lines.append(f"For {marked:,} marked test{'s' * (marked != 1)} nothing was measured, since {reason}.")
            elif not self.has_measured:
                lines.append(f"Nothing was measured, since {reason}.")
        if lines:
            terminalreporter.section("GPU memory at each test's peak" if self.hungriest else "GPU memory")
        for line in lines:
            terminalreporter.line(line)
