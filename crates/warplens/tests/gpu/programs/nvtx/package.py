"""NVIDIA's Python package, used as its manual says."""

import nvtx


@nvtx.annotate(color="blue")
def decorated():
    nvtx.mark("mark", payload=2.5)


with nvtx.annotate("context", domain="app", category="io", payload=3):
    decorated()
    nvtx.push_range("pushed")
    nvtx.pop_range()
nvtx.end_range(nvtx.start_range("started"))
