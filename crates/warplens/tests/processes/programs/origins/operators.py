"""Trains with PyTorch on the CPU, where matrix products also launch a kernel. Argument 1 is the number of steps."""

import ctypes
import sys
import warnings

import torch

# The observer's budget grows from the first CUDA call, so the slow import comes before that.
import gpu

warnings.simplefilter("ignore")
c10 = ctypes.CDLL("libc10.so")
library = torch.library.Library("aten", "IMPL")


def multiply(left, right):
    gpu.launch()
    return (left.unsqueeze(2) * right.unsqueeze(0)).sum(1)


library.impl("mm", multiply, "CPU")


def report_memory(address, change, used):
    """Tells of an allocation on GPU 0, as PyTorch's allocator for CUDA does."""
    words = map(ctypes.c_int64, (address, change, used, 4096, 1))
    c10._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE(*words)


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.wide = torch.nn.Linear(3, 5, bias=False)
        self.narrow = torch.nn.Linear(5, 2, bias=False)

    def forward(self, batch):
        hidden = self.wide(batch)  # wide
        return self.narrow(hidden.relu())  # narrow


gpu.launch()
torch.manual_seed(0)
rows = torch.zeros(200, 1)
net, batch = Net().double(), torch.randn(7, 3, dtype=torch.float64)
with torch.profiler.profile(record_shapes=True) as own:
    net(batch).sum().backward()
for _ in range(int(sys.argv[1])):
    net(batch).sum().backward()
    # Hundreds of quick operators use up the observer's budget, even on a busy machine.
    rows.unbind()
print(
    net.wide.weight.grad.sum().item(),
    sum(event.name == "aten::mm" for event in own.events()),
)

# None of these may trouble an observer.
for odd in (
    torch.eye(3).to_sparse(),
    torch.empty(2, device="meta"),
    torch.zeros((1,) * 7),
    torch.zeros(0),
):
    _ = odd * 2, torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]) * 2

report_memory(16, 1000, 1000)
report_memory(32, 2000, 3000)
report_memory(32, -2000, 1000)
refuse = c10._ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE
refuse(*map(ctypes.c_int64, (9000, 1000, 4096, 1)))  # refused
