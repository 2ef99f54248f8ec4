"""Trains a small language model on random text. The manual's walk-through speeds it up."""

import time

import torch
from torch import nn

VOCABULARY, WIDTH, LAYERS = 50257, 768, 2
BATCH, LENGTH = 32, 512
WARM_UP, STEPS = 10, 50

torch.manual_seed(0)
embedding = nn.Embedding(VOCABULARY, WIDTH)
layer = nn.TransformerEncoderLayer(WIDTH, 12, 4 * WIDTH, dropout=0, batch_first=True)
body = nn.TransformerEncoder(layer, LAYERS)
head = nn.Linear(WIDTH, VOCABULARY, bias=False)
model = nn.ModuleList([embedding, body, head]).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
mask = nn.Transformer.generate_square_subsequent_mask(LENGTH, device="cuda")


def train(steps: int) -> float:
    for _ in range(steps):
        text = torch.randint(VOCABULARY, (BATCH, LENGTH + 1), device="cuda")
        with torch.autocast("cuda", torch.bfloat16):
            hidden = body(embedding(text[:, :-1]), mask, is_causal=True)
            scores = head(hidden).flatten(0, 1)
            loss = nn.functional.cross_entropy(scores, text[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


train(WARM_UP)
start = time.perf_counter()
last_loss = train(STEPS)
step_ms = (time.perf_counter() - start) * 1000 / STEPS
print(f"loss {last_loss:.2f}, {step_ms:.1f} ms per step")
