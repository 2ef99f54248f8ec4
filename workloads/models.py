"""Training steps of public models, with random weights and data.

usage: models.py MODEL [STEPS]
Prints the last loss, and on standard error the time of a step.
"""

import sys
import time
from collections.abc import Callable

import torch

Step = Callable[[], torch.Tensor]


def trainer(model: torch.nn.Module, loss: Step) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            value = loss()
        value.backward()
        optimizer.step()
        return value.detach()

    return step


def gpt2() -> Step:
    import transformers

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).cuda()
    tokens = torch.randint(50257, (8, 512), device="cuda")
    return trainer(model, lambda: model(tokens, labels=tokens).loss)


def decode() -> Step:
    """One token after another, which the host cannot launch fast enough."""
    import transformers

    with torch.device("cuda"):
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
    model.bfloat16().eval()
    prompt = torch.randint(50257, (1, 16), device="cuda")
    return lambda: model.generate(
        prompt, min_new_tokens=24, max_new_tokens=24, pad_token_id=0
    ).sum()


def resnet() -> Step:
    import torchvision

    model = torchvision.models.resnet50().cuda()
    images, labels = (
        torch.randn(64, 3, 224, 224, device="cuda"),
        torch.randint(1000, (64,), device="cuda"),
    )
    return trainer(
        model, lambda: torch.nn.functional.cross_entropy(model(images), labels)
    )


MODELS = {model.__name__: model for model in (gpt2, decode, resnet)}

if __name__ == "__main__":
    torch.manual_seed(0)
    job, steps = MODELS[sys.argv[1]](), int(sys.argv[2]) if sys.argv[2:] else 30
    job().item()
    start = time.perf_counter()
    for _ in range(steps):
        last = job()
    result = last.item()
    print(
        f"{(time.perf_counter() - start) * 1000 / steps:.3f} ms per step",
        file=sys.stderr,
    )
    print(sys.argv[1], result)
