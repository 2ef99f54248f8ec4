"""Loops that are less regular than those of training.py, or make other mistakes.

usage: loops.py CASE [fixed]
A mistake is on the line marked with the name of its case. `fixed` runs the job without it.
"""

import itertools
import sys
import time
from collections.abc import Callable

import torch
from torch import nn

Step = Callable[[], object]


def perceptron(width: int, depth: int) -> nn.Module:
    layers = [(nn.Linear(width, width), nn.GELU()) for _ in range(depth)]
    return nn.Sequential(*itertools.chain(*layers)).cuda().bfloat16()


def random(*sizes: int) -> torch.Tensor:
    return torch.randn(*sizes, device="cuda", dtype=torch.bfloat16)


def phases(_fixed: bool) -> Step:
    """No mistake: four batches of changing sizes to a step, evaluations, and one long pause."""
    model, data = perceptron(4096, 4), random(8192, 4096)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    steps, sizes = itertools.count(1), itertools.cycle(range(4096, 8192, 640))

    def step() -> None:
        for _ in range(4):
            model(data[: next(sizes)]).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        number = next(steps)
        if number % 20 == 0:
            with torch.no_grad():
                for _ in range(30):
                    model(data).mean()  # evaluation
        if number == 33:
            torch.cuda.synchronize()
            time.sleep(0.2)  # pause

    return step


def tiny(fixed: bool) -> Step:
    """Kernels that take less time than Python needs to launch them."""
    model, batch = perceptron(256, 40), random(32, 256)

    @torch.no_grad()
    def step() -> None:
        model(batch)  # tiny

    if not fixed:
        return step
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def upload(fixed: bool) -> Step:
    """A batch that is copied while the GPU has nothing else to do."""
    model, side = perceptron(4096, 12), torch.cuda.Stream()
    host = torch.randn(16384, 4096, dtype=torch.bfloat16).pin_memory()
    batches = [host.cuda(), host.cuda()]

    @torch.no_grad()
    def step() -> None:
        if fixed:
            batches.reverse()
            torch.cuda.current_stream().wait_stream(side)
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                batches[1].copy_(host, non_blocking=True)
        else:
            batches[0].copy_(host, non_blocking=True)  # upload
        model[:8](batches[0])

    return step


def casts(fixed: bool) -> Step:
    """Weights kept in float32 and converted again for each product."""
    kind = torch.bfloat16 if fixed else torch.float32
    weights, batch = [random(8192, 8192).to(kind) for _ in range(8)], random(64, 8192)

    def step() -> None:
        for weight in weights:
            batch @ weight.to(torch.bfloat16)  # casts

    return step


def recompile(fixed: bool) -> Step:
    """A function that is compiled again for each new length."""
    torch._dynamo.config.recompile_limit = 1000
    data, lengths = random(8192, 8192), itertools.count(4096)
    scale = torch.compile(lambda x: x.tanh() * 2, dynamic=fixed)
    return lambda: scale(data[: next(lengths)])  # recompile


CASES = {case.__name__: case for case in (phases, tiny, upload, casts, recompile)}

if __name__ == "__main__":
    torch.manual_seed(0)
    name = sys.argv[1]
    job = CASES[name]("fixed" in sys.argv[2:])
    steps = 12 if name == "recompile" else 100
    for _ in range(3):
        job()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        job()
    torch.cuda.synchronize()
    print(f"{name} {(time.perf_counter() - start) * 1000 / steps:.3f} ms per step")
