"""Trains the RETROcode layers and the suffix gate for one backbone."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from models.architectures.precision import HAS_BF16
from models.architectures.retrocode import Layers
from models.data.examples import Batch, Line, read_config, read_lines, split_into_batches
from models.executables import run_retrograph
from models.training.trainer import Trainer

LEARNING_RATE, FINE_TUNING_LEARNING_RATE = 3e-3, 1e-3
WEIGHT_DECAY = 0.1
# The fraction of lines trained without cross-attention, so that its ablation is in distribution.
CROSS_ATTENTION_DROPOUT = 0.1
# The suffix gate is small enough to converge on a fraction of the batches.
SUFFIX_GATE_STEP_INTERVAL = 4


def load_embedding_table(hidden_size: int, **settings: object) -> Tensor:
    """Returns the backbone's token embeddings from retrograph's asset cache."""
    backbone_directory = Path(run_retrograph("setup", **settings).strip())
    contents = bytearray((backbone_directory / "embeddings.bf16").read_bytes())
    return torch.frombuffer(contents, dtype=torch.bfloat16).reshape(-1, hidden_size)


def train_layers(
    training_files: list[Path],
    validation_files: list[Path],
    epoch_count: int,
    checkpoint_path: Path,
    parallel_cross_attention: bool = False,
    pretrained: Layers | None = None,
    **settings: object,
) -> Layers:
    """Trains from scratch, or fine-tunes `pretrained`. `settings` select the backbone."""
    config = replace(read_config(training_files[0]), parallel_cross_attention=parallel_cross_attention)
    chunk_length = config.chunk_length
    lines = read_split("training", training_files, chunk_length)
    validation_lines = read_split("validation", validation_files, chunk_length)
    # Oversamples the rare lines on which retrieval matters most.
    lines += [
        line for line in lines if line.has_conflicting_match() or line.follows_intent or line.has_unmatched_member()
    ]
    batches = [batch for epoch in range(epoch_count) for batch in split_into_batches(lines, chunk_length, seed=epoch)]

    torch.manual_seed(0)
    layers, embedding_table = Layers(config), load_embedding_table(config.backbone_hidden_size, **settings)
    if pretrained:
        layers.load_state_dict(layers.state_dict() | pretrained.state_dict())
    learning_rate = FINE_TUNING_LEARNING_RATE if pretrained else LEARNING_RATE
    for step in Trainer(layers, learning_rate, WEIGHT_DECAY, len(batches), checkpoint_path):
        batch = Batch.from_lines(batches[step], chunk_length)
        use_cross_attention = (torch.rand(len(batch.lines)) >= CROSS_ATTENTION_DROPOUT).float()
        with torch.autocast("cpu", enabled=HAS_BF16):
            outputs = [batch.run_model(layers.retrocode, embedding_table, use_cross_attention)]
            if step % SUFFIX_GATE_STEP_INTERVAL == 0:
                outputs.append(layers.suffix_gate(batch.candidate_features, batch.log_probabilities))
        torch.autograd.backward([functional.nll_loss(output, batch.targets) for output in outputs])
    print(validate_layers(layers, validation_lines, embedding_table), flush=True)
    return layers


def read_split(name: str, files: list[Path], chunk_length: int) -> list[Line]:
    lines = [line for path in files for line in read_lines(path, chunk_length)]
    print(f"{name}: {len(lines)} lines, {sum(len(line.targets) for line in lines)} positions", flush=True)
    return lines


@dataclass
class Metrics:
    """Teacher-forced loss and accuracy. Lines are counted by what was masked: the line, or the rest of its function."""

    total_loss: float = 0.0
    token_count: int = 0
    correct_token_count: int = 0
    line_counts: Counter[str] = field(default_factory=Counter)
    exact_line_counts: Counter[str] = field(default_factory=Counter)

    def add_batch(self, batch: Batch, log_probabilities: Tensor) -> None:
        is_correct = log_probabilities[:, :-1].argmax(-1) == batch.targets
        self.total_loss += float(functional.nll_loss(log_probabilities, batch.targets, reduction="sum"))
        self.token_count += len(is_correct)
        self.correct_token_count += int(is_correct.sum())
        line_lengths = [len(line.targets) for line in batch.lines]
        for line, is_token_correct in zip(batch.lines, is_correct.split(line_lengths), strict=True):
            masked_span = "line" if line.has_code_below else "function"
            self.line_counts[masked_span] += 1
            self.exact_line_counts[masked_span] += int(is_token_correct.all())

    def __str__(self) -> str:
        loss, accuracy = self.total_loss / self.token_count, self.correct_token_count / self.token_count
        exact_matches = ", ".join(
            f"exact match with the {masked_span} masked {self.exact_line_counts[masked_span] / count:.2%}"
            for masked_span, count in sorted(self.line_counts.items())
        )
        return f"loss {loss:.4f}, token accuracy {accuracy:.2%}, {exact_matches}"


@torch.no_grad()
def validate_layers(layers: Layers, lines: list[Line], embedding_table: Tensor) -> str:
    """Reports the metrics of the layers, their ablations and the baselines."""
    model, chunk_length = layers.eval().retrocode, layers.config.chunk_length
    metrics: dict[str, Metrics] = defaultdict(Metrics)
    for batch_lines in split_into_batches([line for line in lines if line.is_scored], chunk_length, seed=0):
        batch = Batch.from_lines(batch_lines, chunk_length)
        shuffled = replace(batch, hidden_states=batch.hidden_states.roll(1, 0))
        enabled, disabled = torch.ones(len(batch_lines)), torch.zeros(len(batch_lines))
        outputs = {
            "backbone": batch.log_probabilities,
            "suffix gate": layers.suffix_gate(batch.candidate_features, batch.log_probabilities),
            "no cross-attention": batch.run_model(model, embedding_table, disabled),
            "shuffled states": shuffled.run_model(model, embedding_table, enabled),
            "RETROcode": batch.run_model(model, embedding_table, enabled),
        }
        for name, log_probabilities in outputs.items():
            metrics[name].add_batch(batch, log_probabilities)
    return "\n".join(f"  {name:20} {result}" for name, result in metrics.items())
