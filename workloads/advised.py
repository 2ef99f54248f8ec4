"""Training steps of well-known models, each of which can follow the advice of a finding.

usage: advised.py MODEL [KIND...]
Each KIND is that of a finding, whose advice the job then follows. Weights and data are random.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn

ADVICE = set(sys.argv[2:])
STEPS = 20


@dataclass
class Job:
    model: nn.Module
    batch: torch.Tensor
    loss: Callable[[nn.Module, torch.Tensor], torch.Tensor]
    uses_autocast: bool


def vocabulary(size: int) -> int:
    return -(-size // 64) * 64 if "unaligned_size" in ADVICE else size


def language_job(model: nn.Module, sizes: tuple[int, int], uses_autocast: bool) -> Job:
    tokens = torch.randint(30000, sizes)
    return Job(model, tokens, lambda net, it: net(it, labels=it).loss, uses_autocast)


def vision_job(model: nn.Module, count: int, uses_autocast: bool = True) -> Job:
    labels = torch.randint(1000, (count,), device="cuda")
    images = torch.randn(count, 3, 224, 224)
    return Job(
        model,
        images,
        lambda net, it: nn.functional.cross_entropy(net(it), labels),
        uses_autocast,
    )


def bert() -> Job:
    from transformers import BertConfig, BertForMaskedLM

    model = BertForMaskedLM(BertConfig(vocab_size=vocabulary(30522)))
    return language_job(model, (16, 256), uses_autocast=False)


def llama() -> Job:
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 4}
    model = LlamaForCausalLM(LlamaConfig(**sizes)).bfloat16()
    return language_job(model, (8, 2048), uses_autocast=False)


def t5() -> Job:
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(decoder_start_token_id=0, use_cache=False)
    return language_job(T5ForConditionalGeneration(config), (4, 64), uses_autocast=True)


def vgg() -> Job:
    from torchvision.models import vgg16_bn

    return vision_job(vgg16_bn(), 128)


def regnet() -> Job:
    from torchvision.models import regnet_x_8gf

    return vision_job(regnet_x_8gf(), 128)


def vit() -> Job:
    from torchvision.models import vit_b_16

    return vision_job(vit_b_16(), 48, uses_autocast=False)


def densenet() -> Job:
    from torchvision.models import densenet121

    return vision_job(densenet121(), 256)


def stepper(job: Job) -> Callable[[], None]:
    model, batch = job.model.cuda(), job.batch.cuda()
    if "idle_tensor_cores" in ADVICE:
        torch.set_float32_matmul_precision("high")
    if "layout_conversion" in ADVICE:
        model = model.to(memory_format=torch.channels_last)
        batch = batch.to(memory_format=torch.channels_last)
    if "type_conversion" in ADVICE:
        model = model.bfloat16()
        batch = batch.bfloat16() if batch.is_floating_point() else batch
    uses_autocast = job.uses_autocast and "type_conversion" not in ADVICE
    as_graph, fused = "launch_bound" in ADVICE, "unfused_optimizer" in ADVICE or None
    optimizer = torch.optim.AdamW(
        model.parameters(), 1e-5, capturable=as_graph, fused=fused
    )
    if "unfused_chain" in ADVICE:
        model.compile()

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(
            "cuda", torch.bfloat16, uses_autocast, cache_enabled=not as_graph
        ):
            loss = job.loss(model, batch)
        loss.backward()
        optimizer.step()

    return captured(step) if as_graph else step


def captured(step: Callable[[], None]) -> Callable[[], None]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    # The graph uses the step's tensors, so the step must outlive it.
    return lambda _step=step: graph.replay()


MODELS = {
    model.__name__: model for model in (bert, llama, t5, vgg, regnet, vit, densenet)
}

if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.device("cuda"):
        job = MODELS[sys.argv[1]]()
    step = stepper(job)
    for number in range(-5, STEPS):
        if number == 0:
            torch.cuda.synchronize()
            start = time.perf_counter()
        step()
    torch.cuda.synchronize()
    print(f"{(time.perf_counter() - start) * 1000 / STEPS:.3f} ms per step")
