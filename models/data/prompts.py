"""Reads the prompts that `retrograph-tool lab prompts` writes for training the adapter."""

from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from models.executables import run_tool


@dataclass
class Prompt:
    tokens: Tensor  # a negative token marks the soft prompt's position
    graph_embedding: Tensor
    target_start: int


def load_prompts(project: Path, count: int, cache_path: Path, *options: object, **settings: object) -> list[Prompt]:
    """Exports `count` prompts from `project` to `cache_path` unless it exists, and reads them."""
    if not cache_path.exists():
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        run_tool("lab", "prompts", project, "--runs", count, "--output", cache_path, *options, **settings)
    tensors = load_file(cache_path)
    lengths, target_starts = tensors["samples"].T.tolist()
    prompts = map(Prompt, tensors["tokens"].long().split(lengths), tensors["keys"], target_starts)
    return [prompt for prompt in prompts if len(prompt.tokens) > prompt.target_start + 1]


def create_untrained_layers(work_directory: Path) -> Path:
    """Returns an empty directory. As the `layers` setting, it selects the backbone without adapter or layers."""
    directory = work_directory / "untrained"
    directory.mkdir(parents=True, exist_ok=True)
    return directory
