"""Fine-tunes the backbone on retrograph's prompt: retrieved context, the text below the cursor, and the soft prompt."""

import random
from dataclasses import replace
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from torch import Tensor

from models.architectures.adapter import Adapter
from models.data.prompts import Prompt
from models.training.trainer import Trainer

BACKBONE_REPOSITORY, BACKBONE_REVISION = "HuggingFaceTB/SmolLM2-135M", "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"
LEARNING_RATE = 1.5e-3
# In a prompt without a soft token, gradients flow through this many tokens before the first target.
GRADIENT_WINDOW_TOKENS = 128
MAX_TARGET_TOKENS = 384


def download_backbone() -> Path:
    patterns = ["*.json", "*.safetensors"]
    return Path(snapshot_download(BACKBONE_REPOSITORY, revision=BACKBONE_REVISION, allow_patterns=patterns))


def train_adapter(prompts: list[Prompt], batch_size: int, max_steps: int, checkpoint_path: Path) -> Adapter:
    """Trains for at most one epoch."""
    torch.manual_seed(0)
    adapter, shuffled = Adapter(download_backbone()), random.Random(0).sample(prompts, len(prompts))
    step_count = min(max_steps, len(shuffled) // batch_size)
    for step in Trainer(adapter, LEARNING_RATE, 0.0, step_count, checkpoint_path):
        for prompt in shuffled[step * batch_size : (step + 1) * batch_size]:
            torch.autograd.backward(compute_token_losses(adapter, prompt).sum() / MAX_TARGET_TOKENS)
    return adapter.eval()


def compute_token_losses(adapter: Adapter, prompt: Prompt) -> Tensor:
    soft_positions = (prompt.tokens < 0).nonzero()
    context_length = int(soft_positions[0]) if len(soft_positions) else prompt.target_start - GRADIENT_WINDOW_TOKENS
    tokens = prompt.tokens[: prompt.target_start + MAX_TARGET_TOKENS]
    losses: Tensor = adapter(tokens, prompt.graph_embedding, max(context_length, 1), prompt.target_start)
    return losses


@torch.no_grad()
def validate_adapter(adapter: Adapter, prompts: list[Prompt]) -> str:
    """Reports the mean loss of the adapter and its ablations, on those `prompts` that have a soft token."""
    prompts = [prompt for prompt in prompts if (prompt.tokens < 0).any()]
    with_unrelated_embedding = [
        replace(prompt, graph_embedding=other.graph_embedding)
        for prompt, other in zip(prompts, reversed(prompts), strict=True)
    ]
    without_soft_token = [
        replace(prompt, tokens=prompt.tokens[prompt.tokens >= 0], target_start=prompt.target_start - 1)
        for prompt in prompts
    ]

    def format_loss(name: str, model: Adapter, inputs: list[Prompt]) -> str:
        return f"{name} {torch.cat([compute_token_losses(model, prompt) for prompt in inputs]).mean():.4f}"

    return ", ".join(
        [
            format_loss("backbone", Adapter(download_backbone()).eval(), without_soft_token),
            format_loss("LoRA only", adapter, without_soft_token),
            format_loss("unrelated GraphEmb", adapter, with_unrelated_embedding),
            format_loss("soft prompt", adapter, prompts),
        ]
    )
