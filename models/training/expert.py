"""Contrastive training of the GNN expert, on the training projects and MBXP's training split."""

import random
from collections.abc import Collection
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from models.architectures.expert import Expert
from models.architectures.precision import HAS_BF16
from models.data import mbxp
from models.data.corpus import SPLITS
from models.data.functions import (
    Function,
    Graph,
    TranslationPair,
    embed_graphs,
    find_translation_pairs,
    generate_synthetic_pairs,
    load_functions,
    load_mbxp_functions,
)
from models.executables import map_in_parallel
from models.training.trainer import Trainer

# The first three are the paper's. The last aligns a Python function with its C++ translation.
OBJECTIVES = ("intent to code", "code to graph", "edge dropping", "translation")
FUNCTIONS_PER_PROJECT = 500
MAX_GRAPH_NODES = 160
SYNTHETIC_TRANSLATIONS_PER_FUNCTION = 3
STEP_COUNT = 700
# A batch draws on only two projects, so that recognizing the project does not solve the task.
BATCH_PROJECTS, BATCH_FUNCTIONS_PER_PROJECT = 2, 16
BATCH_MBXP_PAIRS, BATCH_SYNTHETIC_PAIRS, BATCH_INTENTS = 8, 24, 256
EDGE_DROPOUT, PAIR_MASKING_PROBABILITY = 0.2, 0.85
LEARNING_RATE, WEIGHT_DECAY = 1e-3, 1e-5
TEMPERATURE = 0.1


def train_expert(data_directory: Path, work_directory: Path, objectives: Collection[str] = OBJECTIVES) -> Expert:
    mbxp_pool = load_mbxp_functions(data_directory, "pool", work_directory)
    mbxp_training = {name: function for name, function in mbxp_pool.items() if not is_held_out(function)}
    projects = [
        [function for function in project if len(function.graph.nodes) <= MAX_GRAPH_NODES]
        for project in load_split("training", work_directory)
    ]
    projects.append(list(mbxp_training.values()))
    project_sizes = [len(project) for project in projects]
    with_intent = [function for project in projects for function in project if function.intent]
    mbxp_pairs = find_translation_pairs(mbxp_training)
    originals = [mbxp_training[name] for name in sorted(mbxp_training)] * SYNTHETIC_TRANSLATIONS_PER_FUNCTION
    synthetic_pairs = generate_synthetic_pairs(originals, work_directory)

    torch.manual_seed(0)
    expert = Expert()
    expert.bag_readout.label_mean.copy_(mbxp_pairs[0][0].graph.labels.float().mean(0))
    checkpoint_path = work_directory / f"expert-{'-'.join(name.split()[0] for name in objectives)}.ckpt"
    for step in Trainer(expert, LEARNING_RATE, WEIGHT_DECAY, STEP_COUNT, checkpoint_path):
        rng = random.Random(step)
        functions = [
            function
            for project in rng.choices(projects, project_sizes, k=BATCH_PROJECTS)
            for function in rng.sample(project, min(len(project), BATCH_FUNCTIONS_PER_PROJECT))
        ]
        pairs = rng.sample(mbxp_pairs, BATCH_MBXP_PAIRS) + rng.sample(synthetic_pairs, BATCH_SYNTHETIC_PAIRS)
        with torch.autocast("cpu", enabled=HAS_BF16):
            losses = compute_losses(expert, functions, pairs, rng.sample(with_intent, BATCH_INTENTS), rng)
        torch.autograd.backward([losses[name] for name in objectives])
    print(validate_expert(expert.eval(), mbxp_pool, load_split("validation", work_directory)), flush=True)
    return expert


def load_split(split: str, work_directory: Path) -> list[list[Function]]:
    projects = [project.fetch(work_directory) for project in SPLITS[split]]
    return map_in_parallel(lambda project: load_functions(project, FUNCTIONS_PER_PROJECT, work_directory), projects)


def is_held_out(mbxp_function: Function) -> bool:
    return mbxp.get_problem_id(mbxp_function.file_name) in mbxp.VALIDATION_IDS


def compute_losses(
    expert: Expert,
    functions: list[Function],
    pairs: list[TranslationPair],
    with_intent: list[Function],
    rng: random.Random,
) -> dict[str, Tensor]:
    """Returns the loss of each of `OBJECTIVES`."""
    views = [
        rng.choice([function.truncated_graph, function.truncated_graph, function.masked_graph, function.graph])
        for function in functions
    ]
    is_pair_masked = [rng.random() < PAIR_MASKING_PROBABILITY for _ in pairs]

    def augment_pair_side(side: list[Function]) -> list[Graph]:
        return [
            (function.masked_graph if is_masked else function.graph).drop_edges(EDGE_DROPOUT / 2)
            for function, is_masked in zip(side, is_pair_masked, strict=True)
        ]

    def embed_code(batch: list[Function]) -> Tensor:
        embeddings: Tensor = expert.code_proj(torch.stack([function.code_embedding for function in batch]))
        return embeddings

    python_functions, cpp_functions = [python for python, _ in pairs], [cpp for _, cpp in pairs]
    pair_graphs = augment_pair_side(python_functions) + augment_pair_side(cpp_functions)
    graphs = [function.graph for function in functions] + [view.drop_edges(EDGE_DROPOUT) for view in views]
    group_sizes = [len(functions), len(functions), len(pairs), len(pairs)]
    original, augmented, python, cpp = embed_graphs(expert, graphs + pair_graphs).split(group_sizes)
    intents = expert.intent_proj(torch.stack([function.intent_embedding for function in with_intent]))
    return {
        # Eq. 7 and 8, eq. 9 and 10, and eq. 11 and 12.
        "intent to code": info_nce_loss(intents, embed_code(with_intent)),
        "code to graph": info_nce_loss(embed_code(functions + python_functions), torch.cat([original, python])),
        "edge dropping": per_readout_info_nce_loss(original, augmented),
        "translation": per_readout_info_nce_loss(python, cpp),
    }


def info_nce_loss(left: Tensor, right: Tensor) -> Tensor:
    """Symmetric InfoNCE. Rows with the same index are positives, and all other rows are negatives."""
    logits, targets = (left @ right.T).float() / TEMPERATURE, torch.arange(len(left))
    return functional.cross_entropy(logits, targets) + functional.cross_entropy(logits.T, targets)


def per_readout_info_nce_loss(left: Tensor, right: Tensor) -> Tensor:
    """Trains the two readouts of the embedding separately, which is more accurate than training them jointly."""
    left_readouts, right_readouts = (2**0.5 * left).chunk(2, 1), (2**0.5 * right).chunk(2, 1)
    return info_nce_loss(left_readouts[0], right_readouts[0]) + info_nce_loss(left_readouts[1], right_readouts[1])


@torch.no_grad()
def validate_expert(expert: Expert, mbxp_pool: dict[str, Function], projects: list[list[Function]]) -> str:
    def is_ranked_first(graph_pairs: list[tuple[Graph, Graph]]) -> Tensor:
        queries, documents = (embed_graphs(expert, graphs) for graphs in zip(*graph_pairs, strict=True))
        return (queries @ documents.T).argmax(1) == torch.arange(len(queries))

    pairs = find_translation_pairs(mbxp_pool)
    translation_hits = is_ranked_first([(python.masked_graph, cpp.masked_graph) for python, cpp in pairs])
    translation_recall = translation_hits[torch.tensor([is_held_out(python) for python, _ in pairs])].float().mean()
    prefix_hits = [
        is_ranked_first([(function.truncated_graph, function.graph) for function in project]) for project in projects
    ]
    prefix_recall = torch.cat(prefix_hits).float().mean()
    return f"recall@1: masked translation {translation_recall:.1%}, function from its prefix {prefix_recall:.1%}"
