"""JAX jobs without images, each of which can follow the advice of a finding.

usage: advised_jax_more.py JOB [KIND...]
Each KIND is that of a finding, whose advice the job then follows. Weights and data are random.

`generate` picks token after token from a small GPT, which it calls outside `jax.jit`. `solve` runs
conjugate gradients on a Poisson problem, and tests the residual after every iteration. `masked` and
`watched` train that GPT: one corrupts each batch with NumPy, and the other reads four figures a step.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy
import optax
from flax import linen

JOB, ADVICE = sys.argv[1], set(sys.argv[2:])
VOCABULARY, CONTEXT, WIDTH, SIDE = 8192, 128, 256, 2048
Step = Callable[[int, Any], Any]


class Gpt(linen.Module):
    @linen.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        embed, mask = linen.Embed(VOCABULARY, WIDTH), linen.make_causal_mask(tokens)
        x = embed(tokens) + linen.Embed(CONTEXT, WIDTH)(jnp.arange(CONTEXT))
        for _ in range(2):
            x += linen.MultiHeadDotProductAttention(4)(linen.LayerNorm()(x), mask=mask)
            hidden = linen.Dense(4 * WIDTH)(linen.LayerNorm()(x))
            x += linen.Dense(WIDTH)(linen.gelu(hidden))
        return embed.attend(linen.LayerNorm()(x[:, -1]))


def generate() -> tuple[Step, Any, int]:
    tokens = jnp.zeros((8, CONTEXT), jnp.int32)
    weights = jax.jit(Gpt().init)(jax.random.key(0), tokens)

    def extend(weights: Any, tokens: jax.Array) -> jax.Array:
        chosen = jnp.argmax(Gpt().apply(weights, tokens), -1)
        return jnp.concatenate([tokens[:, 1:], chosen[:, None]], 1)

    run = jax.jit(extend) if "launch_bound" in ADVICE else extend
    return lambda _, tokens: run(weights, tokens), tokens, 40


@jax.jit
def iterate(x: jax.Array, r: jax.Array, p: jax.Array, norm: jax.Array) -> Any:
    edged = jnp.pad(p, 1)
    q = 4 * p - edged[2:, 1:-1] - edged[:-2, 1:-1] - edged[1:-1, 2:] - edged[1:-1, :-2]
    length = norm / jnp.sum(p * q)
    r -= length * q
    next_norm = jnp.sum(r * r)
    return x + length * p, r, r + next_norm / norm * p, next_norm


def solve() -> tuple[Step, Any, int]:
    source = jax.random.normal(jax.random.key(0), (SIDE, SIDE))
    test_every = 100 if "value_wait" in ADVICE else 1

    def step(number: int, state: Any) -> Any:
        state = iterate(*state)
        if number % test_every == 0 and float(state[-1]) < 1e-12:
            sys.exit("converged too early")
        return state

    return step, (0 * source, source, source, jnp.sum(source * source)), 2000


def trainer(batch: int) -> tuple[Any, Any]:
    optimizer = optax.sgd(1e-3, 0.9)

    def loss(weights: Any, tokens: jax.Array) -> jax.Array:
        logits = Gpt().apply(weights, tokens)
        return optax.softmax_cross_entropy_with_integer_labels(
            logits, tokens[:, 0]
        ).mean()

    @jax.jit
    def train(state: Any, tokens: jax.Array) -> Any:
        value, gradients = jax.value_and_grad(loss)(state[0], tokens)
        updates, moments = optimizer.update(gradients, state[1])
        norms = [optax.global_norm(it) for it in (gradients, updates, state[0])]
        return (optax.apply_updates(state[0], updates), moments), [value, *norms]

    weights = jax.jit(Gpt().init)(
        jax.random.key(0), jnp.zeros((batch, CONTEXT), jnp.int32)
    )
    return train, (weights, jax.jit(optimizer.init)(weights))


def corrupted(seed: int) -> numpy.ndarray:
    """Each token is the likeliest of some noisy candidates."""
    noise = numpy.random.default_rng(seed).gumbel(size=(128, CONTEXT, 32))
    return (noise.argmax(-1) * (VOCABULARY // 32)).astype(numpy.int32)


def masked() -> tuple[Step, Any, int]:
    (train, state), pool, ahead = trainer(128), ThreadPoolExecutor(8), 16
    is_ahead = "slow_input" in ADVICE
    queue = [pool.submit(corrupted, seed) for seed in range(ahead * is_ahead)]

    def step(number: int, state: Any) -> Any:
        if is_ahead:
            queue.append(pool.submit(corrupted, number + 2 * ahead))
        return train(
            state, queue.pop(0).result() if is_ahead else corrupted(number + ahead)
        )[0]

    return step, state, 120


def watched() -> tuple[Step, Any, int]:
    (train, state), tokens, history = trainer(64), jnp.asarray(corrupted(0)[:64]), []

    def step(_: int, state: Any) -> Any:
        state, figures = train(state, tokens)
        history.append(
            figures if "value_wait" in ADVICE else [it.item() for it in figures]
        )
        return state

    return step, state, 400


if __name__ == "__main__":
    jobs = {"generate": generate, "solve": solve, "masked": masked, "watched": watched}
    step, state, steps = jobs[JOB]()
    for number in range(-10, steps):
        if number == 0:
            jax.block_until_ready(state)
            start = time.perf_counter()
        state = step(number, state)
    jax.block_until_ready(state)
    print(f"{(time.perf_counter() - start) * 1000 / steps:.3f} ms per step")
