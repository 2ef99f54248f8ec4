"""Uses torch.profiler, then a graph."""

import warnings

import torch
from torch.profiler import ProfilerActivity, profile

warnings.simplefilter("ignore")
x = torch.ones(512, 512, device="cuda")
print(x.sin().sum().item())
for _ in range(2):
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as own:
        for _ in range(5):
            x.cos()
        torch.cuda.synchronize()
    print(
        sum(
            event.device_type == torch.autograd.DeviceType.CUDA
            for event in own.events()
        )
    )
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x.tan()
graph.replay()
print(y.sum().item())
