"""Judges one test's measurement.

What counts is the test's own memory, without one-off sites. A cache's segments and a library's workspace depend on
which tests ran before, and so do not count.
"""

from __future__ import annotations

from memtally._measurement import Measurement, Site, human_bytes

_LINES_SHOWN = 5


def peak_bound(measured: Measurement) -> int:
    """Returns a figure that the peak cannot exceed, without the time that it takes to name stacks."""
    return max((gpu.own.peak_increase_bytes or 0 for gpu in measured.devices.values()), default=0)


def own_peak(measured: Measurement) -> tuple[int, list[Site]]:
    """Returns the peak increase on the GPU where it is highest, and the sites that held it."""
    own = max((gpu.own for gpu in measured.devices.values()), default=measured.own,
              key=lambda change: change.recurring_peak_increase_bytes or 0)
    return own.recurring_peak_increase_bytes or 0, [site for site in own.sites if site.bytes > 0 and not site.one_off]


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
    for change, what in ((measured.own, "GPU memory"), (measured.managed, "managed memory")):
        if not change.net_bytes or change.net_bytes < 0:
            continue
        excused = [site for site in change.sites if site.net_bytes > 0 and (site.one_off or site.feeds_cache)]
        left = change.net_bytes - sum(site.net_bytes for site in excused)
        if left > 0:
            return _with_lines(f"The test left {human_bytes(left)} of {what} behind.",
                               [(site.net_bytes, site.net_count, site.location) for site in change.sites
                                if site.net_bytes > 0 and site not in excused])
    return None
