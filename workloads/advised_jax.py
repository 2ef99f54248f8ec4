"""Training steps of Flax models, each of which can follow the advice of a finding.

usage: advised_jax.py JOB [KIND...]
Each KIND is that of a finding, whose advice the job then follows. Weights and data are random.

`augmented` shifts its images with NumPy in each step, and `logged` reads the loss after each; both
train Flax's convolutional network for MNIST. `eager` trains a small MLP-Mixer and leaves its optimizer
outside `jax.jit`. `precise` trains a large one with float32 products.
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

JOB, ADVICE = sys.argv[1], set(sys.argv[2:])
STEPS = {"augmented": 100, "logged": 300, "eager": 30, "precise": 30}[JOB]
BATCH, WORKERS = 1024, 8
IMAGES = numpy.random.default_rng(0).random((60_000, 28, 28, 1), numpy.float32)
LABELS = numpy.arange(BATCH) % 10


class Convolutional(linen.Module):
    @linen.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for features in (32, 64):
            x = linen.relu(linen.Conv(features, (3, 3))(x))
            x = linen.avg_pool(x, (2, 2), (2, 2))
        x = linen.relu(linen.Dense(256)(x.reshape(len(x), -1)))
        return linen.Dense(10)(x)


class Mixer(linen.Module):
    width: int

    @linen.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        def perceptron(x: jax.Array) -> jax.Array:
            size = x.shape[-1]
            return linen.Dense(size)(linen.gelu(linen.Dense(4 * size)(x)))

        x = linen.Dense(self.width)(x.reshape(len(x), 16, -1))
        for _ in range(2):
            x += perceptron(linen.LayerNorm()(x).swapaxes(1, 2)).swapaxes(1, 2)
            x += perceptron(linen.LayerNorm()(x))
        return linen.Dense(10)(x.mean(1))


NETWORK = {"eager": Mixer(64), "precise": Mixer(1024)}.get(JOB, Convolutional())
OPTIMIZER = optax.adamw(1e-3)


@jax.jit
@jax.value_and_grad
def loss_and_gradients(weights: Any, images: jax.Array) -> jax.Array:
    logits = NETWORK.apply(weights, images)
    return optax.softmax_cross_entropy_with_integer_labels(logits, LABELS).mean()


def train(weights: Any, state: Any, images: jax.Array) -> tuple[Any, Any, jax.Array]:
    loss, gradients = loss_and_gradients(weights, images)
    updates, state = OPTIMIZER.update(gradients, state, weights)
    return optax.apply_updates(weights, updates), state, loss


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


def batches() -> Iterator[Any]:
    if JOB != "augmented":
        return itertools.repeat(jax.device_put(IMAGES[:BATCH]))
    return prefetched() if "slow_input" in ADVICE else map(augmented, itertools.count())


if __name__ == "__main__":
    if JOB == "precise":
        precision = "tensorfloat32" if "idle_tensor_cores" in ADVICE else "highest"
        jax.config.update("jax_default_matmul_precision", precision)
    step = train if JOB == "eager" and "launch_bound" not in ADVICE else jax.jit(train)
    shapes = jax.eval_shape(NETWORK.init, jax.random.key(0), IMAGES[:BATCH])
    random = numpy.random.default_rng(1)
    weights = jax.device_put(
        jax.tree.map(
            lambda it: 0.02 * random.standard_normal(it.shape, numpy.float32), shapes
        )
    )
    state, losses, images = jax.jit(OPTIMIZER.init)(weights), [], batches()
    for number in range(-10, STEPS):
        if number == 0:
            jax.block_until_ready(weights)
            start = time.perf_counter()
        weights, state, loss = step(weights, state, next(images))
        is_read = JOB == "logged" and "value_wait" not in ADVICE
        losses.append(float(loss) if is_read else loss)
    jax.block_until_ready(weights)
    print(f"{(time.perf_counter() - start) * 1000 / STEPS:.3f} ms per step")
