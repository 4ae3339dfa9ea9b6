"""train_jax.py keep|flax|refuse [after_torch]: runs a JAX job, and prints XLA's own figure for its peak."""

import json
import sys

import jax
import jax.numpy as jnp


def keep():
    @jax.jit
    def advance(field):
        return field * 0.99 + 1

    state, history = jnp.zeros((1024, 1024)), []
    for _ in range(1000 if sys.argv[1] == "refuse" else 40):
        state = advance(state).block_until_ready()
        history.append(state)


def flax():
    import optax
    from flax import linen

    model = linen.Sequential([linen.Dense(2048), linen.gelu, linen.Dense(2048), linen.gelu, linen.Dense(10)])
    optimizer = optax.adam(1e-3)
    weights = model.init(jax.random.key(0), jnp.ones((1, 512)))
    moments = optimizer.init(weights)

    @jax.jit
    def train(weights, moments, batch):
        gradients = jax.grad(lambda each: jnp.mean(model.apply(each, batch) ** 2))(weights)
        updates, moments = optimizer.update(gradients, moments)
        return optax.apply_updates(weights, updates), moments

    for step in range(20):
        batch = jax.random.normal(jax.random.key(step), (4096, 512))
        weights, moments = jax.block_until_ready(train(weights, moments, batch))


if "after_torch" in sys.argv:
    import torch

    torch.ones(1, device="cuda")
(flax if sys.argv[1] == "flax" else keep)()
print(json.dumps({"in_use": jax.devices()[0].memory_stats()["peak_bytes_in_use"]}))
