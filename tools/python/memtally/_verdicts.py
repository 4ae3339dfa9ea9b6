"""Judges one test's measurement.

What counts is the test's own memory: the blocks of frameworks, and what it takes from the driver outside their
caches. A cache's segments and a library's workspace depend on which tests ran before, and so do not count.
"""

from __future__ import annotations

from typing import Iterable

from memtally._measurement import Layers, Measurement, Site, human_bytes

_LINES_SHOWN = 5


def _own(sites: Iterable[Site]) -> list[Site]:
    return [site for site in sites if not site.one_off and not site.feeds_cache]


def peak_bound(measured: Measurement) -> int:
    """Returns a figure that the peak cannot exceed, without the time that it takes to name stacks."""
    return max((change.peak_increase_bytes or 0 for gpu in measured.devices.values()
                for change in (gpu.in_use, gpu.allocated)), default=0)


def _peak_on(gpu: Layers) -> tuple[int, list[Site]]:
    if gpu.in_use.peak_increase_bytes is None:
        return gpu.allocated.recurring_peak_increase_bytes or 0, _own(gpu.allocated.sites)
    outside_caches = _own(gpu.allocated.sites)
    # The layers are never added up, since each has its peak at a time of its own.
    return max((gpu.in_use.recurring_peak_increase_bytes or 0, _own(gpu.in_use.sites)),
               (sum(site.bytes for site in outside_caches), outside_caches), key=lambda each: each[0])


def own_peak(measured: Measurement) -> tuple[int, list[Site]]:
    """Returns the peak increase on the GPU where it is highest, and the sites that held it."""
    peak, sites = max(map(_peak_on, measured.devices.values()), key=lambda each: each[0], default=(0, []))
    return peak, [site for site in sites if site.bytes > 0]


def _with_lines(verdict: str, sites: list[tuple[int, int, str]]) -> str:
    lines = [f"{human_bytes(size):>12} in {count:,} block{'s' * (count != 1)}  {location}"
             for size, count, location in sorted(sites, reverse=True)[:_LINES_SHOWN]]
    if len(sites) > _LINES_SHOWN:
        lines.append(f"  and {len(sites) - _LINES_SHOWN:,} more")
    return "\n".join([verdict, *lines])


def over_limit(measured: Measurement, limit: int) -> str | None:
    if peak_bound(measured) <= limit:
        return None
    peak, sites = own_peak(measured)
    if peak <= limit:
        return None
    verdict = (f"The test took {human_bytes(peak)} of GPU memory at its peak, which is {human_bytes(peak - limit)} "
               f"over its limit of {human_bytes(limit)}.")
    return _with_lines(verdict, [(site.bytes, site.count, site.location) for site in sites])


def leak(measured: Measurement) -> str | None:
    # A block of an allocator without a cache is in two layers, so a line counts with its larger figure.
    kept: dict[str, tuple[int, int]] = {}
    for change in (measured.in_use, measured.allocated, measured.managed):
        in_layer: dict[str, tuple[int, int]] = {}
        for site in _own(change.sites) if change._has_kept_blocks() else ():
            size, count = in_layer.get(site.location, (0, 0))
            in_layer[site.location] = size + site.net_bytes, count + site.net_count
        for location, amount in in_layer.items():
            kept[location] = max(kept.get(location, amount), amount)
    sites = [(size, count, location) for location, (size, count) in kept.items() if size > 0]
    if not sites:
        return None
    return _with_lines(f"The test left {human_bytes(sum(size for size, _, _ in sites))} of GPU memory behind.", sites)
