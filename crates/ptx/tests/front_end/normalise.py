"""Compiles two variants of a kernel that calls Triton's library. usage: normalise.py CUBIN"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def normalise(values, width: tl.constexpr):
    row = tl.load(values + tl.arange(0, width))
    largest = tl.max(row, 0)
    weights = tl.sigmoid(row)
    tl.store(values + tl.arange(0, width), weights + largest)


for width in (32, 256):
    source = ASTSource(
        normalise, {"values": "*fp32", "width": "constexpr"}, {"width": width}
    )
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
Path(sys.argv[1]).write_bytes(compiled.asm["cubin"])
