"""The training loop shared by all models."""

import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn

WARMUP_FRACTION = 0.03
CHECKPOINT_INTERVAL_SECONDS = 60


class Trainer:
    """AdamW with linear warmup and linear decay, resuming from `checkpoint_path` if it exists.

    Iterating yields step indices. The loop body computes the gradients, and the trainer then applies them.
    """

    def __init__(
        self, model: nn.Module, learning_rate: float, weight_decay: float, step_count: int, checkpoint_path: Path
    ):
        self.model, self.learning_rate = model, learning_rate
        self.step_count, self.checkpoint_path = step_count, checkpoint_path
        matrices = [parameter for parameter in model.parameters() if parameter.ndim > 1]
        vectors = [parameter for parameter in model.parameters() if parameter.ndim <= 1]
        groups = [{"params": matrices, "weight_decay": weight_decay}, {"params": vectors, "weight_decay": 0.0}]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def __iter__(self) -> Iterator[int]:
        first_step, last_save_time = self.load_checkpoint(), time.monotonic()
        for step in range(first_step, self.step_count):
            progress = (step + 0.5) / self.step_count
            for group in self.optimizer.param_groups:
                group["lr"] = self.learning_rate * min(progress / WARMUP_FRACTION, 1 - progress)
            # Seeding each step makes a resumed run identical to an uninterrupted one.
            torch.manual_seed(step)
            self.model.train().zero_grad()
            yield step
            nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            self.optimizer.step()
            if step + 1 == self.step_count or time.monotonic() > last_save_time + CHECKPOINT_INTERVAL_SECONDS:
                self.save_checkpoint(step + 1)
                last_save_time = time.monotonic()

    def load_checkpoint(self) -> int:
        """Returns the number of completed steps."""
        if not self.checkpoint_path.exists():
            return 0
        completed_steps, model_state, optimizer_state = torch.load(self.checkpoint_path)
        self.model.load_state_dict(model_state)
        self.optimizer.load_state_dict(optimizer_state)
        return int(completed_steps)

    def save_checkpoint(self, completed_steps: int) -> None:
        staging_path = self.checkpoint_path.with_suffix(".part")
        staging_path.parent.mkdir(parents=True, exist_ok=True)
        torch.save((completed_steps, self.model.state_dict(), self.optimizer.state_dict()), staging_path)
        staging_path.replace(self.checkpoint_path)
        print(f"{self.checkpoint_path.stem}: step {completed_steps} of {self.step_count}", flush=True)
