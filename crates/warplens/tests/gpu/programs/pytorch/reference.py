"""Runs a job of workloads/training.py or workloads/models.py.

usage: reference.py JOB STEPS [profile]
Prints a digest of its results and its peak of memory. With `profile`, it then prints what PyTorch's own
profiler saw: for each operator, shapes and kernel their count, and for each operator its operations.
"""

import collections
import contextlib
import gc
import os
import pathlib
import sys
import warnings

import torch

sys.path.insert(0, str(pathlib.Path(__file__).parents[6] / "workloads"))
import models  # noqa: E402
import training  # noqa: E402

warnings.simplefilter("ignore")
name, steps, is_profiled = sys.argv[1], int(sys.argv[2]), "profile" in sys.argv
torch.manual_seed(0)
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.backends.cuda.enable_cudnn_sdp(False)
torch.use_deterministic_algorithms(True, warn_only=name == "resnet")
torch.utils.deterministic.fill_uninitialized_memory = False
profiler = (
    torch.profiler.profile(record_shapes=True, with_flops=True)
    if is_profiled
    else contextlib.nullcontext()
)
with profiler:
    job = (
        models.MODELS[name]() if name in models.MODELS else training.CASES[name](False)
    )
    for _ in range(steps):
        result = job()
    torch.cuda.synchronize()
weights = [it for it in gc.get_objects() if type(it) is torch.nn.Parameter]
values = [
    torch.as_tensor(result or 0.0) if not torch.is_tensor(result) else result,
    *weights,
]
print("result", sorted(value.detach().cpu().double().sum().item() for value in values))
print("peak", torch.cuda.max_memory_allocated())

if is_profiled:
    kernels, operations = collections.Counter(), collections.Counter()

    def runs_on_gpu(event):
        return any(not it.name.startswith("Mem") for it in event.kernels) or any(
            map(runs_on_gpu, event.cpu_children)
        )

    for event in profiler.events():
        # The profiler gives a single number no sizes, as it does what is no tensor.
        shapes = " ".join(
            str(it).replace(" ", "")
            for it in event.input_shapes
            if it and isinstance(it[0], int)
        )
        for kernel in event.kernels:
            if event.name.startswith("aten::") and not kernel.name.startswith("Mem"):
                kernels[event.name, shapes, kernel.name] += 1
        # Under autocast an operator calls itself, and the profiler counts both calls.
        if (
            event.flops
            and runs_on_gpu(event)
            and all(it.name != event.name for it in event.cpu_children)
        ):
            operations[event.name, shapes] += event.flops
    for key, count in kernels.items():
        print("kernel", count, *key, sep="\t")
    for key, count in operations.items():
        print("operations", count, *key, sep="\t")
