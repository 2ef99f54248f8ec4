"""Uses PyTorch as argument 1 says: through its compiler, a graph, a range, or until memory runs out."""

import sys

import torch

torch.manual_seed(0)
data = torch.randn(2048, 2048, device="cuda")  # data
weight = torch.randn(2048, 2048, device="cuda", requires_grad=True)


def block(data):
    product = data @ weight  # product
    return torch.tanh(product).square().sum(1)  # activation


def compiled():
    function = torch.compile(block)
    for _ in range(5):
        function(data).sum().backward()


def graph():
    replay = torch.cuda.CUDAGraph()
    with torch.no_grad():
        block(data)
        with torch.cuda.graph(replay):
            block(data)
    for _ in range(20):
        replay.replay()


def ranges():
    for _ in range(5):
        loss = block(data).sum()
        with torch.cuda.nvtx.range("backward"):
            loss.backward()


def overflow():
    kept = []
    while True:
        kept.append(torch.empty(16 << 30, dtype=torch.uint8, device="cuda"))  # kept


{it.__name__: it for it in (compiled, graph, ranges, overflow)}[sys.argv[1]]()
torch.cuda.synchronize()
