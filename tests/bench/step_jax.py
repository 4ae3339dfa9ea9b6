"""step_jax.py BATCH [subscribe]: a training step in Flax, with a wait for its result.

For each number on stdin it runs so many steps and prints their median time. With "subscribe", it subscribes to CUPTI
and enables no callback, which is the least that any tool that uses CUPTI can cost.
"""

import ctypes
import json
import statistics
import sys
import time

import jax
import jax.numpy as jnp
import optax
from flax import linen

model = linen.Sequential([layer for _ in range(6) for layer in (linen.Dense(1024), linen.LayerNorm(), linen.gelu)])
optimizer = optax.adamw(1e-3)
batch = jnp.ones((int(sys.argv[1]), 1024))
if "subscribe" in sys.argv:
    never_called = ctypes.CFUNCTYPE(None)(sys.exit)
    assert ctypes.CDLL("libcupti.so.13").cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), never_called, None) == 0
weights = model.init(jax.random.key(0), batch)
state = (weights, optimizer.init(weights))
del weights


@jax.jit
def train(weights, moments, batch):
    gradients = jax.grad(lambda each: jnp.mean(model.apply(each, batch) ** 2))(weights)
    updates, moments = optimizer.update(gradients, moments, weights)
    return optax.apply_updates(weights, updates), moments


def timed_step():
    global state
    start = time.perf_counter_ns()
    state = jax.block_until_ready(train(*state, batch))
    return time.perf_counter_ns() - start


for line in sys.stdin:
    print("step", statistics.median(timed_step() for _ in range(int(line))), flush=True)
figures = jax.devices()[0].memory_stats()
print(json.dumps({"peak": figures["peak_bytes_in_use"], "blocks": figures["num_allocs"]}), flush=True)
