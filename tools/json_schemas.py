#!/usr/bin/env python3
"""Writes docs/schemas/COMMAND.schema.json, each of which stands alone. A test checks that they are up to date."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Dict

Schema = Dict[str, Any]
TEXT: Schema = {"type": "string"}
FLAG: Schema = {"type": "boolean"}
REAL: Schema = {"type": "number"}
INTEGER: Schema = {"type": "integer"}
COUNT: Schema = {"type": "integer", "minimum": 0}
DEFINITIONS: dict[str, Schema] = {}


def maybe(schema: Schema) -> Schema:
    if "type" in schema and "enum" not in schema:
        return {**schema, "type": [schema["type"], "null"]}
    return {"anyOf": [schema, {"type": "null"}]}


def many(schema: Schema) -> Schema:
    return {"type": "array", "items": schema}


def word(known: str) -> Schema:
    """A later release may add words, so these are examples and no enum."""
    return {"type": "string", "examples": known.split()}


def record(optional: dict[str, Schema] | None = None, /, **required: Schema) -> Schema:
    return {"type": "object", "required": list(required), "properties": {**required, **(optional or {})}}


def named(name: str, schema: Schema) -> Schema:
    DEFINITIONS[name] = schema
    return {"$ref": f"#/$defs/{name}"}


TEXTS = many(TEXT)
LAYER = named("layer", word("footprint allocated in_use pinned managed imported statics graphs modules streams events"))
ENDED = word("exit cut_short running detached")
GROWTH_CAUSE = word("blocks shapes streams graphs fragmentation objects unexplained")
STACK = named("stack", many(record(function=maybe(TEXT), file=maybe(TEXT), line=maybe(INTEGER), module=maybe(TEXT),
                                   offset=COUNT)))
HEAD = dict(format={"const": 1}, complete=FLAG, warnings=TEXTS)
WHO = dict(pid=INTEGER, host=TEXT, rank=maybe(INTEGER))
PEAK = dict(peak_bytes=COUNT, peak_time_ns=COUNT, live_at_end_bytes=COUNT)

SITE_KEYS = dict(bytes=COUNT, count=COUNT, location=TEXT, stack=STACK)
SITE = named("site", record(**SITE_KEYS))
GROWTH_KEYS = dict(
    SITE_KEYS, bytes_per_second=REAL, count_per_second=REAL, seconds_until_full=maybe(REAL), freed_at_end=FLAG,
    estimated=FLAG, cause=GROWTH_CAUSE, since_ns=COUNT, bytes_per_step=maybe(REAL), since_step=maybe(COUNT),
    until_step=maybe(COUNT), holder=maybe(TEXT), holder_count=maybe(COUNT), verdict=TEXT, advice=TEXT)
GROWING = many(named("growth", record(**GROWTH_KEYS)))
FINDING_KEYS = dict(WHO, device=maybe(COUNT), layer=LAYER)
GROWING_FINDINGS = many(named("growing_finding", record(**FINDING_KEYS, **GROWTH_KEYS)))
FINDINGS = many(named("finding", record(**FINDING_KEYS, **SITE_KEYS)))
SUPPRESSIONS = many(record(pattern=TEXT, sites=COUNT, bytes=COUNT))
CHANGE = named("change", record(before=maybe(INTEGER), after=maybe(INTEGER), change=maybe(INTEGER)))

OPTIONS = many(named("option", record(
    setting=maybe(TEXT), reserved_peak_bytes=COUNT, smallest_cache_bytes=COUNT, needs_bytes=COUNT, estimated=FLAG,
    fits=maybe(FLAG), largest_size=maybe(COUNT))))
FIT_KEYS = dict(
    fits=maybe(FLAG), cache=maybe(TEXT), model_error=maybe(REAL), recorded_reserve_bytes=maybe(COUNT),
    outside_cache_bytes=COUNT, least_bytes=COUNT, most_bytes=maybe(COUNT), options=OPTIONS, largest_size=maybe(COUNT),
    predicted=maybe(record(size=COUNT, in_use_peak_bytes=COUNT, needs_bytes=COUNT, options=OPTIONS)),
    doubt=maybe(TEXT), notes=TEXTS)
SAVINGS = many(named("saving", record(
    kind=word("allocator_setting shared_graph_pool reused_stream no_grad detached_result checkpointing "
              "fused_optimizer"),
    saves_bytes=COUNT, of=word("reserved_peak in_use_peak"), before_bytes=COUNT, after_bytes=COUNT, change=TEXT,
    method=TEXT, location=maybe(TEXT), stack=STACK)))

USAGE_KEYS = dict(PEAK, total_bytes=COUNT, count=COUNT, peak_sites=many(SITE), growing=GROWING,
                  churn=many(named("churn", record(**SITE_KEYS, call_time_ns=maybe(COUNT)))))
USAGE = named("usage", record(**USAGE_KEYS))
OBJECTS = maybe(named("objects", record(count=COUNT, live_at_end_count=COUNT, growing=GROWING)))
ROLES = many(named("role", record(
    dict(key_value_cache_bytes=COUNT, padding_bytes=COUNT),
    role=word("weights gradients optimizer activations inputs workspace temporary other"), bytes=COUNT)))
PARTS = many(named("part", record(dict(loading=word("lazy eager"), per_thread_bytes=COUNT, stack=STACK),
                                  kind=TEXT, name=TEXT, bytes=INTEGER, estimated=FLAG)))
FAILURES = many(named("failure", record(
    bytes=maybe(COUNT), count=COUNT, api=TEXT, purpose=word("allocation launch module graph limit context block"),
    name=maybe(TEXT), fatal=FLAG, recovered=FLAG, cause=word("too_large fragmentation limit device_full host unknown"),
    error=TEXT, time_ns=COUNT, device_free_bytes=maybe(COUNT), advice=TEXTS, stack=STACK, growing=maybe(GROWING),
    held_by=maybe(record(parts=PARTS, processes=many(record(pid=INTEGER, bytes=COUNT, recorded=FLAG, estimated=FLAG)),
                         other_bytes=maybe(COUNT), layer=maybe(LAYER), sites=maybe(many(SITE)))),
    cache=maybe(record(in_use_bytes=COUNT, idle_bytes=COUNT, largest_idle_bytes=COUNT,
                       pinned_by=many(record(**SITE_KEYS, idle_bytes=COUNT)))))))
RANGE_USAGE = record(peak_bytes=COUNT, net_bytes=INTEGER)
GPU_KEYS = dict(uuid=TEXT, name=TEXT, index=COUNT, capacity_bytes=maybe(COUNT))
DEVICE = named("device", record(
    **GPU_KEYS, launches=record(kernels=maybe(COUNT), graphs=maybe(COUNT)),
    steps=maybe(record(count=COUNT, median_duration_ns=COUNT, estimated=FLAG)),
    launches_at_peak=many(record(name=TEXT, time_ns=COUNT)), allocated=USAGE, static=maybe(USAGE), imported=USAGE,
    in_use=maybe(record(**USAGE_KEYS, pools=TEXTS, idle=record(**PEAK), roles=maybe(ROLES),
                        modules=maybe(many(record(name=TEXT, bytes=COUNT, roles=ROLES))))),
    footprint=maybe(record(**PEAK, estimated=FLAG, parts=PARTS, growing=GROWING)),
    ranges=many(record(name=TEXT, count=COUNT, allocated=RANGE_USAGE, in_use=maybe(RANGE_USAGE))),
    advice=TEXTS, fit=maybe(record(**FIT_KEYS)), changes=maybe(SAVINGS),
    unused=maybe(record(at_peak_bytes=COUNT, tight_peak_bytes=COUNT,
                        sites=many(record(**SITE_KEYS, kind=word("never_used taken_early freed_late not_seen"))))),
    mapped_by=many(record(**SITE_KEYS, pid=INTEGER, freed_bytes=COUNT)),
    graphs=OBJECTS, modules=OBJECTS, streams=OBJECTS, events=OBJECTS, failures=FAILURES))

MOVES = dict(to_gpu_bytes=COUNT, to_host_bytes=COUNT, between_gpus_bytes=COUNT, gpu_faults=COUNT, cpu_faults=COUNT)
MIGRATIONS = named("migrations", record(**MOVES, sites=many(record(
    **SITE_KEYS, **MOVES, back_and_forth=FLAG,
    allocations=many(record(**MOVES, address=COUNT, bytes=COUNT, back_and_forth=FLAG))))))
PROCESS = named("process", record(
    **WHO, command=TEXT, started=TEXT, duration_ns=COUNT, detail_until_ns=maybe(COUNT), ended=ENDED,
    exit_status=maybe(INTEGER), signal=maybe(INTEGER), complete=FLAG, made_by=maybe(TEXT),
    capture=maybe(word("cupti direct")), attached=FLAG, launcher=FLAG, blind_spots=TEXTS,
    window=maybe(record(from_ns=COUNT, to_ns=COUNT, range=maybe(TEXT))),
    pinned=record(**USAGE_KEYS, cache=maybe(record(asked_bytes=COUNT, held_bytes=COUNT,
                                                   sites=many(record(**SITE_KEYS, asked_bytes=COUNT))))),
    managed=record(**USAGE_KEYS, migrations=maybe(MIGRATIONS)),
    invalid_frees=many(record(
        **SITE_KEYS, kind=word("double_free never_handed_out inside_block wrong_call unknown"), address=COUNT,
        api=TEXT, time_ns=COUNT, first_free=maybe(SITE), allocation=maybe(SITE))),
    devices=many(DEVICE), failures=FAILURES, probes=FAILURES))

RUN = record(complete=FLAG, warnings=TEXTS, processes=COUNT)
FIGURES = dict(layer=LAYER, peak_bytes=CHANGE, total_bytes=CHANGE, count=CHANGE)
NAMED_CHANGES = many(record(name=TEXT, bytes=CHANGE))
LIVE_LAYER = named("live_layer", record(bytes=COUNT, peak_bytes=COUNT,
                                        sites=many(record(bytes=COUNT, count=COUNT, location=TEXT))))

OUTPUTS = {
    "report": record(**HEAD, lost_events=COUNT, processes=many(PROCESS),
                     gpus=many(record(uuid=TEXT, name=TEXT, allocated_peak_bytes=COUNT, estimated=FLAG))),
    "leaks": record(**HEAD, blind_spots=TEXTS, growing=GROWING_FINDINGS, live_at_end=FINDINGS,
                    suppressions=SUPPRESSIONS),
    "fit": record(**HEAD, card_bytes=maybe(COUNT), fits=maybe(FLAG), processes=many(record(
        **WHO, devices=many(record(**FIT_KEYS, uuid=TEXT, index=COUNT, changes=SAVINGS))))),
    "check": record(
        **HEAD, result=word("passed failed unknown"), doubts=TEXTS, out_of_memory=many(record(**WHO)),
        limits=many(record(layer=LAYER, pid=INTEGER, device=COUNT, peak_bytes=COUNT, limit_bytes=COUNT,
                           estimated=FLAG, passed=FLAG)),
        baseline=many(record(layer=LAYER, peak_bytes=CHANGE, allowed_bytes=COUNT, location=maybe(TEXT), passed=FLAG)),
        fit=maybe(record(card_bytes=COUNT, fits=maybe(FLAG), needs_bytes=maybe(COUNT), notes=TEXTS)),
        growing=GROWING_FINDINGS, leftovers=FINDINGS, suppressions=SUPPRESSIONS),
    "diff": record(
        format=HEAD["format"], before=RUN, after=RUN, layers=many(record(**FIGURES)),
        sites=many(record(**FIGURES, status=word("new gone changed"), location=TEXT, stack=STACK)),
        parts=many(record(kind=TEXT, name=maybe(TEXT), bytes=CHANGE)), libraries=NAMED_CHANGES,
        processes=NAMED_CHANGES),
    "top": record(**HEAD, time=TEXT, lost_events=COUNT, processes=many(record(
        **WHO, command=TEXT, duration_ns=COUNT, ended=ENDED, blind_spots=TEXTS,
        growing=many(record(device=maybe(COUNT), layer=LAYER, cause=GROWTH_CAUSE, bytes=COUNT, bytes_per_second=REAL,
                            location=TEXT, verdict=TEXT)),
        devices=many(record(**GPU_KEYS, footprint=maybe(record(bytes=COUNT, peak_bytes=COUNT, estimated=FLAG)),
                            allocated=LIVE_LAYER, in_use=maybe(LIVE_LAYER), seconds_until_full=maybe(REAL),
                            refusals=COUNT))))),
    "stacks": record(format=HEAD["format"], stacks=many(record(
        id=COUNT, site=COUNT, feeds_cache=FLAG, one_off=FLAG, location=TEXT, stack=STACK))),
}


def references_in(schema: Schema) -> set[str]:
    direct = set(re.findall(r"#/\$defs/(\w+)", json.dumps(schema)))
    return direct.union(*(references_in(DEFINITIONS[name]) for name in direct))


def laid_out(value: object, indent: str = "") -> str:
    """Returns JSON in which only the objects that are too long for a line are broken up."""
    text = json.dumps(value)
    if not isinstance(value, dict) or len(indent + text) <= 110:
        return text
    members = [f"{indent}  {json.dumps(key)}: {laid_out(each, indent + '  ')}" for key, each in value.items()]
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


def schema_text(command: str) -> str:
    schema = OUTPUTS[command]
    return laid_out({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"memtally {command} --json",
        "description": "docs/json.md explains the keys. A later release may add others.",
        **schema,
        "$defs": {name: DEFINITIONS[name] for name in sorted(references_in(schema))},
    }) + "\n"


if __name__ == "__main__":
    for each in OUTPUTS:
        (Path(__file__).parent.parent / f"docs/schemas/{each}.schema.json").write_text(schema_text(each))
