"""Compiles Triton kernels ahead of time. usage: kernels.py DIRECTORY"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(source, target, width):
    columns = tl.arange(0, 1024)
    offsets = tl.program_id(0) * width + columns
    row = tl.load(source + offsets, mask=columns < width, other=float("-inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(target + offsets, weights / tl.sum(weights, 0), mask=columns < width)


@triton.jit
def matmul(source, target, width):
    side = tl.arange(0, 64)
    tile = side[:, None] * width + side[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, width, 64):
        total += tl.dot(tl.load(source + tile + k), tl.load(source + tile + k * width))
    tl.atomic_add(target + tile, total)


for kernel, element in [(softmax, "*fp32"), (matmul, "*fp16")]:
    signature = {"source": element, "target": "*fp32", "width": "i32"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
    for architecture in (80, 90):
        compiled = triton.compile(
            ASTSource(kernel, signature, attrs=aligned),
            target=GPUTarget("cuda", architecture, 32),
        )
        stem = Path(sys.argv[1]) / f"{kernel.__name__}{architecture}"
        stem.with_suffix(".ptx").write_text(compiled.asm["ptx"])
        stem.with_suffix(".cubin").write_bytes(compiled.asm["cubin"])
