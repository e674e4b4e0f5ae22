"""Runs `retrograph` and `retrograph-tool`, so that training uses the server's tokenization, parsing and retrieval."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor

from models.paths import REPOSITORY_ROOT

# `python -m models.train --binary` overrides this.
retrograph_path = Path(os.environ.get("RETROGRAPH_BINARY", REPOSITORY_ROOT / "target" / "release" / "retrograph"))
# A value for `--count` and `--runs` that exceeds the size of any project.
UNLIMITED = 1_000_000


def get_tool_path() -> Path:
    path = retrograph_path.with_name("retrograph-tool")
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist: run `cargo build --release --package retrograph-tool`")
    return path


def build_executables() -> None:
    subprocess.run([REPOSITORY_ROOT / "scripts" / "build"], check=True)
    command = ["cargo", "build", "--release", "--locked", "--package", "retrograph-tool"]
    subprocess.run(command, cwd=REPOSITORY_ROOT, check=True)


def run_retrograph(*arguments: object, **settings: object) -> str:
    return run_executable(retrograph_path, arguments, settings)


def run_tool(*arguments: object, **settings: object) -> str:
    return run_executable(get_tool_path(), arguments, settings)


def run_executable(executable: Path, arguments: Iterable[object], settings: dict[str, object]) -> str:
    """Passes each of `settings` as `--set`, and returns standard output."""
    # One single-threaded process per core has more throughput than one multi-threaded process.
    settings = {"threads": 1, **settings}
    options = [f"--set={key}={json.dumps(value, default=str)}" for key, value in settings.items()]
    command = [str(executable), *options, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def map_in_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Uses one thread per core, for a `function` that waits for a subprocess."""
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        return list(pool.map(function, items))


def write_json_lines(path: Path, values: Iterable[Any]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values), "utf-8")
    return path


def embed_sentences(texts: list[str], max_tokens: int) -> Tensor:
    """Returns the frozen sentence encoder's embedding of the first `max_tokens` tokens of each text."""
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = write_json_lines(Path(directory, "texts"), texts), Path(directory, "embeddings")
        run_tool("lab", "sentences", input_path, "--pieces", max_tokens, "--output", output_path)
        return load_file(output_path)["keys"].clone()
