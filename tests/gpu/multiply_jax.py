"""Multiplies matrices and prints the most that XLA's arena took from the driver."""

import json

import jax
import jax.numpy as jnp

matrix = jnp.ones((2048, 2048))
jax.jit(lambda x: (x @ x).sum())(matrix).block_until_ready()
print(json.dumps({"reserved": jax.devices()[0].memory_stats()["peak_pool_bytes"]}))
