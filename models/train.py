"""Trains the models that are built into retrograph: the GNN expert, the backbone's adapter, and the RETROcode layers.

Each stage uses the result of the previous one. An interrupted run resumes from its checkpoints.
"""

import argparse
import math
import shutil
from pathlib import Path

from models import executables
from models.architectures.adapter import ADAPTER_FILE
from models.data import mbxp
from models.data.corpus import SPLITS
from models.data.examples import write_examples
from models.data.prompts import Prompt, create_untrained_layers, load_prompts
from models.executables import build_executables, get_tool_path, map_in_parallel
from models.paths import TRAINED_DIRECTORY, create_default_work_directory
from models.training.adapter import train_adapter, validate_adapter
from models.training.cache_key import compute_cache_key
from models.training.expert import train_expert
from models.training.export import export_expert, export_layers
from models.training.layers import train_layers

STAGES = ("expert", "adapter", "layers")
ADAPTER_BATCH_SIZE = 2
VALIDATION_PROMPTS_PER_PROJECT = 15


def main() -> None:
    arguments = parse_arguments()
    executables.retrograph_path = arguments.binary
    if "expert" in arguments.stages:
        export_expert(train_expert(arguments.data, arguments.work), TRAINED_DIRECTORY)
        # The expert is compiled into the executables, and the later stages use it for retrieval.
        build_executables()
    if "adapter" in arguments.stages:
        run_adapter_stage(arguments)
    if "layers" in arguments.stages:
        run_layers_stage(arguments)
    if arguments.backbone:
        print(f'Add this to your config.toml:\nbackbone = "{arguments.backbone}"\nlayers = "{arguments.output}"')


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/train", description=__doc__)
    parser.add_argument("--data", type=Path, help="directory that contains mbxp/; required by the first two stages")
    parser.add_argument("--stages", nargs="+", choices=STAGES, help="default: all with --data, otherwise layers")
    parser.add_argument("--prompts", type=int, default=56, help="adapter: prompts per project")
    parser.add_argument("--steps", type=int, default=620, help="adapter: training steps, of two prompts each")
    parser.add_argument("--runs", type=int, default=72, help="layers: runs of 48 consecutive lines per project")
    parser.add_argument("--epochs", type=int, default=3, help="layers: training epochs")
    parser.add_argument("--backbone", help="Hugging Face name or directory to train layers for; requires --output")
    parser.add_argument(
        "--binary",
        type=Path,
        default=executables.retrograph_path,
        help="path of retrograph; retrograph-tool must be in the same directory",
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=create_default_work_directory(),
        help="directory for projects, examples and checkpoints",
    )
    parser.add_argument("--output", type=Path, default=TRAINED_DIRECTORY, help="directory for the adapter and layers")
    arguments = parser.parse_args()

    arguments.binary, arguments.work, arguments.output = (
        path.resolve() for path in (arguments.binary, arguments.work, arguments.output)
    )
    if not arguments.stages:
        arguments.stages = STAGES if arguments.data and not arguments.backbone else ["layers"]
    if arguments.backbone and (arguments.output == TRAINED_DIRECTORY or arguments.stages != ["layers"]):
        parser.error("--backbone supports only the layers stage, and requires --output")
    if not arguments.data and arguments.stages != ["layers"]:
        parser.error("the expert and adapter stages require --data")
    return arguments


def fetch_projects(split: str, arguments: argparse.Namespace) -> list[Path]:
    projects = [project.fetch(arguments.work) for project in SPLITS[split]]
    if split == "training" and arguments.data:
        mbxp_project = arguments.work / "projects" / "mbxp-pool"
        mbxp.write_project(arguments.data, mbxp.POOL_IDS, mbxp_project)
        projects.append(mbxp_project)
    return projects


def run_adapter_stage(arguments: argparse.Namespace) -> None:
    cache_directory = arguments.work / f"prompts-{compute_cache_key(TRAINED_DIRECTORY / 'expert.onnx')}"
    untrained_layers = create_untrained_layers(arguments.work)

    def load_split(split: str, prompt_count: int) -> list[Prompt]:
        def load_project(project: Path) -> list[Prompt]:
            cache_path = cache_directory / f"{project.name}-{prompt_count}.safetensors"
            return load_prompts(project, prompt_count, cache_path, layers=untrained_layers)

        return sum(map_in_parallel(load_project, fetch_projects(split, arguments)), [])

    checkpoint_path = cache_directory / f"adapter-{arguments.prompts}-{arguments.steps}.ckpt"
    prompts = load_split("training", arguments.prompts)
    adapter = train_adapter(prompts, ADAPTER_BATCH_SIZE, arguments.steps, checkpoint_path)
    adapter.save(arguments.output)
    print(validate_adapter(adapter, load_split("validation", VALIDATION_PROMPTS_PER_PROJECT)), flush=True)


def run_layers_stage(arguments: argparse.Namespace) -> None:
    # The executables get a directory with only the adapter, because existing layers may have an outdated schema.
    adapter_files = list(arguments.output.glob(ADAPTER_FILE))
    backbone_directory = arguments.work / f"backbone-{compute_cache_key(*adapter_files, text=arguments.backbone or '')}"
    backbone_directory.mkdir(parents=True, exist_ok=True)
    for path in adapter_files:
        shutil.copyfile(path, backbone_directory / path.name)
    settings = {"layers": backbone_directory} | ({"backbone": arguments.backbone} if arguments.backbone else {})
    # The features depend on the build. The hidden states, which take most of the time, depend only on the backbone.
    examples_directory = backbone_directory / f"examples-{compute_cache_key(get_tool_path())}"
    states_directory = backbone_directory / "states"

    def write_split(split: str, run_count: int) -> list[Path]:
        def write_project(project: Path) -> list[Path]:
            return write_examples(project, run_count, examples_directory / project.name, states_directory, **settings)

        return sum(map_in_parallel(write_project, fetch_projects(split, arguments)), [])

    training_files = write_split("training", arguments.runs)
    validation_files = write_split("validation", math.ceil(arguments.runs / 4))
    checkpoint_path = examples_directory / f"layers-{arguments.runs}-{arguments.epochs}.ckpt"
    layers = train_layers(training_files, validation_files, arguments.epochs, checkpoint_path, False, None, **settings)
    export_layers(layers, arguments.output)


if __name__ == "__main__":
    main()
