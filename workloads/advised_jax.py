"""Training steps of Flax's convolutional network for MNIST, which can follow a finding's advice.

usage: advised_jax.py JOB [KIND...]
`augmented` shifts its images with NumPy in each step. `logged` reads the loss after each step.
Each KIND is that of a finding, whose advice the job then follows. Weights and data are random.
"""

import itertools
import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy
import optax
from flax import linen

ADVICE = set(sys.argv[2:])
STEPS, BATCH, WORKERS = 300, 1024, 8
IMAGES = numpy.random.default_rng(0).random((60_000, 28, 28, 1), numpy.float32)
LABELS = jax.numpy.arange(BATCH) % 10


class Network(linen.Module):
    @linen.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for features in (32, 64):
            x = linen.relu(linen.Conv(features, (3, 3))(x))
            x = linen.avg_pool(x, (2, 2), (2, 2))
        x = linen.relu(linen.Dense(256)(x.reshape(len(x), -1)))
        return linen.Dense(10)(x)


NETWORK, OPTIMIZER = Network(), optax.adamw(1e-3)


@jax.jit
def train(weights: Any, state: Any, images: jax.Array) -> tuple[Any, Any, jax.Array]:
    def loss(weights: Any) -> jax.Array:
        logits = NETWORK.apply(weights, images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, LABELS).mean()

    value, gradients = jax.value_and_grad(loss)(weights)
    updates, state = OPTIMIZER.update(gradients, state, weights)
    return optax.apply_updates(weights, updates), state, value


def augmented(seed: int) -> numpy.ndarray:
    random = numpy.random.default_rng(seed)
    images = numpy.roll(IMAGES[random.integers(len(IMAGES), size=BATCH)], seed % 3, 1)
    return images + 0.1 * random.standard_normal(images.shape, numpy.float32)


def prefetched() -> Iterator[numpy.ndarray]:
    pool, seeds = ThreadPoolExecutor(WORKERS), itertools.count()
    queue = deque(pool.submit(augmented, next(seeds)) for _ in range(2 * WORKERS))
    while True:
        queue.append(pool.submit(augmented, next(seeds)))
        yield queue.popleft().result()


if __name__ == "__main__":
    job, batches = sys.argv[1], itertools.repeat(jax.device_put(IMAGES[:BATCH]))
    if job == "augmented":
        batches = (
            prefetched()
            if "slow_input" in ADVICE
            else map(augmented, itertools.count())
        )
    weights = NETWORK.init(jax.random.key(0), IMAGES[:BATCH])
    state, losses = OPTIMIZER.init(weights), []
    for number in range(-10, STEPS):
        if number == 0:
            jax.block_until_ready(weights)
            start = time.perf_counter()
        weights, state, loss = train(weights, state, next(batches))
        is_read = job == "logged" and "value_wait" not in ADVICE
        losses.append(float(loss) if is_read else loss)
    jax.block_until_ready(weights)
    print(f"{(time.perf_counter() - start) * 1000 / STEPS:.3f} ms per step")
