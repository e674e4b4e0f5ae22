"""Trains on CoNaLa (Yin et al. 2018) and reports its official BLEU, using retrograph's decoder.

Each intent becomes a comment, and its snippet the code below it. The retrieval database consists of the training split
and the pairs of conala-apidocs (Xu et al. 2020) and codenn-python (Iyer et al. 2016). The training split has one file
per question, so that no example retrieves itself or another answer to its question.
"""

import argparse
import json
import random
import shutil
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from models.architectures.adapter import ADAPTER_FILE
from models.data.examples import write_examples
from models.data.prompts import create_untrained_layers, load_prompts
from models.executables import UNLIMITED, get_tool_path, run_tool, write_json_lines
from models.paths import TRAINED_DIRECTORY, create_default_work_directory
from models.training.adapter import train_adapter
from models.training.cache_key import compute_cache_key
from models.training.export import export_layers, load_layers
from models.training.layers import train_layers

DEV_EXAMPLE_COUNT = 200
# Held out from the adapter. On examples that it has memorized, the layers would learn to overweight the backbone.
LAYERS_EXAMPLE_COUNT = 320
ADAPTER_BATCH_SIZE, LAYERS_EPOCH_COUNT = 4, 3
CONTEXT_TOKENS, BEAM_WIDTH, MAX_LINES = 224, 4, 1
Pair = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    name: str
    ablations: str = ""  # the value of `--without`
    chunk_length: int = 8
    parallel_cross_attention: bool = False

    def to_options(self) -> list[object]:
        return ["--chunk", self.chunk_length, *(["--without", self.ablations] if self.ablations else [])]


FULL_MODEL = Variant("hybrid, sequential, substitution, m = 8")
VARIANTS = [
    Variant("no database", "project,hybrid"),
    Variant("classic database", "hybrid"),
    Variant("parallel", parallel_cross_attention=True),
    Variant("no substitution", "substitution"),
    Variant("m = 2", chunk_length=2),
    Variant("m = 4", chunk_length=4),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory that contains conala/, conala-apidocs/ and codenn-python/")
    parser.add_argument(
        "--measures", nargs="+", choices=["test", "shipped", "dev", "variants"], default=["test", "shipped"]
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=create_default_work_directory() / "conala",
        help="directory for checkpoints and results",
    )
    arguments = parser.parse_args()
    experiment = Experiment(arguments.data.resolve(), arguments.work.resolve())
    for measure in arguments.measures:
        if measure == "shipped":
            print(experiment.evaluate("the built-in model", "test", FULL_MODEL, 1))
        elif measure == "test":
            layers = experiment.train_variant(FULL_MODEL)
            print(experiment.evaluate("trained on CoNaLa", "test", FULL_MODEL, BEAM_WIDTH, layers=layers))
        else:
            for variant in [FULL_MODEL] if measure == "dev" else VARIANTS:
                layers = experiment.train_variant(variant)
                print(experiment.evaluate(variant.name, "dev", variant, 1, layers=layers), flush=True)


class Experiment:
    def __init__(self, data_directory: Path, work_directory: Path):
        self.work_directory, self.project = work_directory, work_directory / "project"
        train, test = (
            json.loads((data_directory / "conala" / f"conala-{name}.json").read_text("utf-8"))
            for name in ("train", "test")
        )
        # The file name is part of the prompt, where a question ID would take one token per digit.
        question_ids = sorted({pair["question_id"] for pair in train + test})
        self.file_stems = dict(zip(question_ids, map("".join, product(ascii_lowercase, repeat=3)), strict=False))
        dev, train = split_by_question(train, DEV_EXAMPLE_COUNT)
        layers_split, adapter_split = split_by_question(train, LAYERS_EXAMPLE_COUNT)
        splits = {"adapter": adapter_split, "layers": layers_split, "dev": dev, "test": test}
        self.task_files = {
            name: write_json_lines(work_directory / f"{name}.jsonl", map(self.create_task, pairs))
            for name, pairs in splits.items()
        }
        pairs_path = work_directory / "pairs.jsonl"
        self.settings = {"pairs": [pairs_path], "context_tokens": CONTEXT_TOKENS}
        if not self.project.exists():
            write_json_lines(pairs_path, read_external_pairs(data_directory, set(question_ids)))
            self.write_project(train)

    def create_task(self, pair: Pair) -> dict[str, Any]:
        intent = " ".join((pair["rewritten_intent"] or pair["intent"]).split())
        return {
            "path": f"{self.project}/{self.file_stems[pair['question_id']]}.py",
            "before": f"# {intent}\n",
            "wanted": pair["snippet"],
            "after": "",
        }

    def write_project(self, pairs: list[Pair]) -> None:
        staging_directory = self.project.with_suffix(".part")
        shutil.rmtree(staging_directory, ignore_errors=True)
        staging_directory.mkdir()
        for task in map(self.create_task, pairs):
            with (staging_directory / Path(task["path"]).name).open("a", encoding="utf-8") as file:
                file.write(f"{task['before']}{task['wanted']}\n\n")
        staging_directory.rename(self.project)

    def train_shared_adapter(self) -> Path:
        """Returns the directory of the adapter that all variants use, training it if it does not exist."""
        directory = self.work_directory / "adapter"
        if not (directory / ADAPTER_FILE).exists():
            options = ["--tasks", self.task_files["adapter"]]
            settings = self.settings | {"layers": create_untrained_layers(self.work_directory)}
            prompts = load_prompts(self.project, UNLIMITED, self.work_directory / "prompts", *options, **settings)
            train_adapter(prompts, ADAPTER_BATCH_SIZE, UNLIMITED, directory.with_suffix(".ckpt")).save(directory)
        return directory

    def train_variant(self, variant: Variant) -> Path:
        """Returns the `layers` directory of `variant`, fine-tuning the built-in layers if it does not exist."""
        adapter_directory, is_parallel = self.train_shared_adapter(), variant.parallel_cross_attention
        cache_key = compute_cache_key(get_tool_path(), text=str(variant.to_options()))
        examples_directory = self.work_directory / f"examples-{cache_key}"
        directory = examples_directory / ("parallel" if is_parallel else "sequential")
        if (directory / ADAPTER_FILE).exists():
            return directory

        options = ["--tasks", self.task_files["layers"], *variant.to_options()]
        settings = self.settings | {"layers": adapter_directory}
        states_directory = self.work_directory / "states"
        files = write_examples(self.project, UNLIMITED, examples_directory, states_directory, *options, **settings)
        checkpoint_path, pretrained = directory.with_suffix(".ckpt"), load_layers(TRAINED_DIRECTORY)
        layers = train_layers(files, [], LAYERS_EPOCH_COUNT, checkpoint_path, is_parallel, pretrained, **settings)
        export_layers(layers, directory)
        shutil.copy(adapter_directory / ADAPTER_FILE, directory)
        return directory

    def evaluate(self, name: str, split: str, variant: Variant, beam_width: int, **settings: object) -> str:
        options = ["--tasks", self.task_files[split], "--beam", beam_width, "--lines", MAX_LINES, *variant.to_options()]
        # The fallback copies a retrieved line verbatim, which would not measure the decoder.
        options += ["--without", "fallback"]
        result = json.loads(run_tool("lab", "solve", self.project, *options, **self.settings, **settings))
        write_json_lines(self.work_directory / f"answers-{split}-{name.replace(' ', '-')}.jsonl", result["answers"])
        metrics = f"BLEU {result['bleu']:.2f}, r(C) {result['overlap']:.1f}%, {result['mean_ms']:.0f} ms per example"
        return f"{split}, {len(result['answers'])} examples, beam width {beam_width}, {name}: {metrics}"


def split_by_question(pairs: list[Pair], min_count: int) -> tuple[list[Pair], list[Pair]]:
    """Splits off at least `min_count` of `pairs`, keeping the pairs of each question together."""
    question_ids = sorted({pair["question_id"] for pair in pairs})
    random.Random(0).shuffle(question_ids)
    selected: list[Pair] = []
    while len(selected) < min_count:
        question_id = question_ids.pop()
        selected += [pair for pair in pairs if pair["question_id"] == question_id]
    return selected, [pair for pair in pairs if pair["question_id"] in question_ids]


def read_external_pairs(data_directory: Path, excluded_question_ids: set[int]) -> list[Pair]:
    api_docs = (data_directory / "conala-apidocs" / "python-docs.jsonl").read_text("utf-8")
    pairs = [json.loads(line) for line in api_docs.splitlines()]
    for file_name in ("valid.txt", "test.txt"):
        for row in (data_directory / "codenn-python" / file_name).read_text("utf-8").split("\n"):
            if len(columns := row.split("\t")) >= 4 and int(columns[1]) not in excluded_question_ids:
                pairs.append({"intent": columns[2], "snippet": columns[3].replace("\\n", "\n")})
    return pairs


if __name__ == "__main__":
    main()
