"""Trains the adapter and the heads."""

import random
import time
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from reader.composing import composed_examples
from reader.conversations import Conversation
from reader.distractors import Distractors
from reader.encoder import Encoder
from reader.examples import Example, examples_of
from reader.heads import Heads
from reader.losses import losses
from treemem_core.models.reading import BASE_MODEL


@dataclass(frozen=True)
class Recipe:
    """The settings of a training run."""

    seed: int = 1
    epochs: int = 5
    plain_epochs: int = 3
    """The first epochs, which go without composed examples."""
    adapted_layers: int = 6
    rank: int = 64
    learning_rate: float = 1.4e-3
    noise: float = 0.1
    """The dropout of the states that enter the adapted layers."""
    search_weight: float = 1.0
    teacher_weight: float = 1.0


def train(conversations: list[Conversation], recipe: Recipe) -> tuple[Encoder, Heads]:
    """Trains on one conversation at each step, and prints each epoch's mean losses."""
    torch.manual_seed(recipe.seed)
    chance = random.Random(recipe.seed)
    encoder = Encoder(BASE_MODEL, recipe.adapted_layers, recipe.rank)
    with torch.no_grad():
        sample = [turn["text"] for conversation in conversations for turn in conversation.turns[:2]]
        heads = Heads(torch.stack([states.mean(0) for states in encoder(sample)]))
    epochs = [
        [(one, examples_of(one, chance)) for one in chance.sample(conversations, len(conversations))]
        for _ in range(recipe.epochs)
    ]
    teacher = _teacher_vectors(encoder, [e for steps in epochs for _, examples in steps for e in examples])
    distractors = Distractors(conversations, teacher)
    parameters = [*encoder.parameters(), *heads.parameters()]
    optimizer = torch.optim.AdamW(parameters, recipe.learning_rate, weight_decay=0.05, fused=True)
    step_count = recipe.epochs * len(conversations)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 60, 1 - step / step_count)
    )
    weights = {"search": recipe.search_weight, "teacher": recipe.teacher_weight}
    weights |= {"kind": 1.5, "type": 0.3, "category": 0.5, "is_change": 0.7}
    for epoch, steps in enumerate(epochs):
        started, totals = time.monotonic(), dict.fromkeys(weights, 0.0)
        heads.train()
        for conversation, examples in steps:
            examples = [*examples, *distractors.choose(examples, chance)]
            if epoch >= recipe.plain_epochs:
                examples += composed_examples(conversation, chance)
            each = losses(encoder, heads, conversation, examples, teacher, distractors, recipe.noise)
            optimizer.zero_grad()
            torch.stack([weights.get(name, 1.0) * loss for name, loss in each.items()]).sum().backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            schedule.step()
            totals = {name: totals.get(name, 0.0) + loss.item() for name, loss in each.items()}
        means = ", ".join(f"{name} {total / len(steps):.3f}" for name, total in totals.items())
        print(f"{time.monotonic() - started:.0f} s: {means}", flush=True)
    return encoder, heads.eval()


@torch.no_grad()
def _teacher_vectors(encoder: Encoder, examples: list[Example]) -> dict[str, Tensor]:
    """Returns each text's vector from the base model, which the encoder still is before training."""
    texts = sorted({example.text for example in examples}, key=lambda text: (len(text), text))
    vectors = {}
    for first in range(0, len(texts), 128):
        batch = texts[first : first + 128]
        firsts = functional.normalize(torch.stack([states[0] for states in encoder(batch)]))
        vectors.update(zip(batch, firsts, strict=True))
    return vectors
