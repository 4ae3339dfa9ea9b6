"""How the GPU memory of this process changes during a stretch of code."""

from __future__ import annotations

import dataclasses
import functools
import json
from typing import Any, Dict, Iterable

from memtally import _library
from memtally._command import Error, run

Figures = Dict[str, Any]


def human_bytes(count: int) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if abs(count) >= 1 << power:
            return f"{count / (1 << power):.1f} {unit}"
    return f"{count} B"


class _StackNames:
    """The command's names for the stacks of one measurement, which are asked for at their first use."""

    def __init__(self, ids: Iterable[int]) -> None:
        self.ids = sorted(ids)

    @functools.cached_property
    def by_id(self) -> dict[int, dict[str, Any]]:
        try:
            answer = run(["stacks", "--json", "--", _library.recording_path(), *map(str, self.ids)])
        except Error as error:
            # The figures hold all the same.
            return dict.fromkeys(self.ids, {"site": 0, "one_off": False, "feeds_cache": False, "stack": [],
                                            "location": f"lines that cannot be named ({error})"})
        return {entry["id"]: entry for entry in json.loads(answer)["stacks"]}

    def __getstate__(self) -> dict[str, Any]:
        # The process that gets a copy has no way to the recording.
        return {"ids": self.ids, "by_id": self.by_id if self.ids else {}}


@dataclasses.dataclass
class Site:
    """A place in the program, and how much more it held than at the start. A figure is negative if it held less."""

    location: str
    bytes: int = 0  #: At the peak of the stretch.
    count: int = 0
    net_bytes: int = 0  #: At its end.
    net_count: int = 0
    one_off: bool = False  #: A library keeps this memory for the rest of the process, as cuBLAS does its workspace.
    feeds_cache: bool = False  #: These are the segments of a framework's cache, whose blocks are in `in_use`.
    stack: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)


class Change:
    """The change in one layer. Its figures are None if that layer was not measured."""

    def __init__(self, figures: Figures | None, stacks: _StackNames) -> None:
        self._figures = figures or {"peak": None, "net": None, "stacks": [], "highs": []}
        self._stacks = stacks
        #: By how much the layer was fuller at its fullest than at the start.
        self.peak_increase_bytes: int | None = self._figures["peak"]
        #: What was taken, less what was freed.
        self.net_bytes: int | None = self._figures["net"]

    @functools.cached_property
    def sites(self) -> list[Site]:
        """The sites that had changed at the peak or at the end. The one that added most to the peak comes first."""
        sites: dict[tuple[int, bool, bool], Site] = {}
        for stack, at_peak, count, net, net_count in self._figures["stacks"]:
            named = self._stacks.by_id[stack]
            # One call of a framework may take both a segment and a block, with much the same stack.
            feeds_cache = named["feeds_cache"] and self._figures["layer"] not in ("in_use", "own")
            site = sites.setdefault(
                (named["site"], named["one_off"], feeds_cache),
                Site(named["location"], one_off=named["one_off"], feeds_cache=feeds_cache, stack=named["stack"]))
            site.bytes += at_peak
            site.count += count
            site.net_bytes += net
            site.net_count += net_count
        return sorted(sites.values(), key=lambda site: (-site.bytes, -site.net_bytes, site.location))

    @property
    def recurring_peak_increase_bytes(self) -> int | None:
        """The peak increase without one-off sites, which is what the same code would take a second time."""
        if self.peak_increase_bytes is None:
            return None
        one_offs = {stack: net for stack, _, _, net, _ in self._figures["stacks"]
                    if net > 0 and self._stacks.by_id[stack]["one_off"]}
        peak = taken_once = 0
        for stack, high in self._figures["highs"]:
            taken_once += one_offs.get(stack, 0)
            peak = max(peak, high - taken_once)
        return peak

    def __repr__(self) -> str:
        return f"Change(peak_increase_bytes={self.peak_increase_bytes}, net_bytes={self.net_bytes})"


class Layers:
    """The change in each layer, on one GPU or on all together."""

    footprint: Change
    allocated: Change
    in_use: Change
    own: Change  #: The blocks in use, together with the driver's blocks outside any cache.

    def _fill(self, figures: Iterable[Figures], stacks: _StackNames) -> None:
        by_layer = {each["layer"]: each for each in figures}
        self.footprint = Change(by_layer.get("footprint"), stacks)
        self.allocated = Change(by_layer.get("allocated"), stacks)
        self.in_use = Change(by_layer.get("in_use"), stacks)
        self.own = Change(by_layer.get("own"), stacks)


class Measurement(Layers):
    """What `measure()` gives. It has its figures once the `with` block has ended."""

    pinned: Change
    managed: Change

    def __init__(self) -> None:
        self._id: int | None = None
        self._set_figures([], "the measurement has not ended yet")

    def __enter__(self) -> Measurement:
        if self._id is not None:
            raise Error("this measurement is under way already. Call memtally.measure() again to nest another")
        self._id = _library.begin()
        return self

    def __exit__(self, *exception: object) -> None:
        number, self._id = self._id, None
        assert number is not None
        try:
            self._set_figures(_library.end(number), None)
        except Error as error:
            self._set_figures([], str(error))

    def _set_figures(self, figures: list[Figures], why_unknown: str | None) -> None:
        #: Why nothing was measured, or None.
        self.why_unknown = why_unknown
        stacks = _StackNames({entry[0] for each in figures for entry in each["stacks"]})
        together = {each["layer"]: each for each in figures if each["device"] is None}
        self._fill(together.values(), stacks)
        self.pinned = Change(together.get("pinned"), stacks)
        self.managed = Change(together.get("managed"), stacks)
        #: The three layers on each GPU that the process uses, by the GPU's number.
        self.devices: dict[int, Layers] = {}
        for device in sorted({each["device"] for each in figures} - {None}):
            self.devices[device] = Layers()
            self.devices[device]._fill((each for each in figures if each["device"] == device), stacks)

    def __str__(self) -> str:
        if self.why_unknown is not None:
            return f"Nothing was measured, since {self.why_unknown}."
        lines = [f"{'':<12}{'peak increase':>15}{'net':>13}"]
        layers = [("footprint", self.footprint), ("allocated", self.allocated), ("in use", self.in_use)]
        layers += [each for each in (("pinned", self.pinned), ("managed", self.managed))
                   if each[1].peak_increase_bytes or each[1].net_bytes]
        for name, change in layers:
            peak, net = ("unknown" if each is None else human_bytes(each)
                         for each in (change.peak_increase_bytes, change.net_bytes))
            lines.append(f"{name:<12}{peak:>15}{net:>13}")
        lines += [f"{'':<12}{human_bytes(site.bytes):>15}{human_bytes(site.net_bytes):>13}  {site.location}"
                  for site in self.own.sites[:5]]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"Measurement(allocated={self.allocated}, in_use={self.in_use})"


def measure() -> Measurement:
    """Measures the GPU memory that all threads of this process take and free within a `with` block."""
    return Measurement()
