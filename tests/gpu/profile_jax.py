"""Runs jax.profiler twice, allocating after each, and prints the kernels and operations that it saw on the GPU."""

import glob
import json
import tempfile

import jax
import jax.numpy as jnp

step = jax.jit(lambda x: x * 2 + 1)
kept = [step(jnp.ones(1 << 20)).block_until_ready()]
events = []
operations = set()
for size in (64 << 20, 256 << 20):
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            for _ in range(50):
                step(kept[0]).block_until_ready()
        data = jax.profiler.ProfileData.from_file(glob.glob(folder + "/**/*.xplane.pb", recursive=True)[0])
        lines = [line for plane in data.planes if "GPU" in plane.name for line in plane.lines]
        events.append(sum(len(list(line.events)) for line in lines if "Stream" in line.name))
        for event in (event for line in lines for event in line.events):
            operations.update(str(value) for name, value in event.stats if name in ("hlo_op", "hlo_module"))
    kept.append(jnp.ones(size).block_until_ready())
assert operations
reserved = jax.devices()[0].memory_stats()["peak_pool_bytes"]
print(json.dumps({"events": events, "operations": sorted(operations), "reserved": reserved}))
