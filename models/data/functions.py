"""Reads the functions that `retrograph-tool lab graphs` writes, and batches their graphs."""

import json
import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from models.architectures.expert import Expert
from models.data import mbxp
from models.data.transliterate import transliterate
from models.executables import UNLIMITED, embed_sentences, run_tool

MAX_CODE_TOKENS = 64
MAX_INTENT_TOKENS = 48


@dataclass
class Graph:
    labels: Tensor  # sentence embeddings of the node and edge labels, shared by all graphs of a project
    nodes: Tensor  # label index and kind
    edges: Tensor  # source, target and label index

    def drop_edges(self, probability: float) -> "Graph":
        return Graph(self.labels, self.nodes, self.edges[torch.rand(len(self.edges)) >= probability])


@dataclass
class Function:
    file_name: str
    name: str
    code: str
    masked_code: str  # with identifiers replaced by placeholders
    intent: str
    graph: Graph
    masked_graph: Graph
    truncated_graph: Graph  # of the code before a cursor position
    code_embedding: Tensor
    intent_embedding: Tensor


# A Python function and its C++ translation.
TranslationPair = tuple[Function, Function]


def load_functions(project: Path, max_count: int, work_directory: Path) -> list[Function]:
    """Exports up to `max_count` functions of `project`, caching them in `work_directory`."""
    graphs_path = work_directory / "graphs" / f"{project.name}-{max_count}.safetensors"
    if not graphs_path.exists():
        graphs_path.parent.mkdir(parents=True, exist_ok=True)
        run_tool("lab", "graphs", project, "--count", max_count, "--output", graphs_path)
    with safe_open(graphs_path, "pt") as file:
        entries = json.loads(file.metadata()["functions"])
    embeddings_path = graphs_path.with_suffix(".embeddings")
    if not embeddings_path.exists():
        code_embeddings = embed_sentences([entry["code"] for entry in entries], MAX_CODE_TOKENS)
        intent_embeddings = embed_sentences([entry["intent"] for entry in entries], MAX_INTENT_TOKENS)
        save_file({"code": code_embeddings, "intents": intent_embeddings}, embeddings_path)
    tensors = load_file(graphs_path) | load_file(embeddings_path)

    def read_graph(row_ranges: list[dict[str, int]]) -> Graph:
        node_rows, edge_rows = (slice(rows["start"], rows["end"]) for rows in row_ranges)
        return Graph(tensors["texts"], tensors["nodes"][node_rows].long(), tensors["edges"][edge_rows].long())

    functions = []
    for index, entry in enumerate(entries):
        graph, masked_graph, truncated_graph = map(read_graph, entry["views"])
        function = Function(
            file_name=Path(entry["path"]).name,
            name=entry["name"],
            code=entry["code"],
            masked_code=entry["masked"],
            intent=entry["intent"],
            graph=graph,
            masked_graph=masked_graph,
            truncated_graph=truncated_graph,
            code_embedding=tensors["code"][index],
            intent_embedding=tensors["intents"][index],
        )
        functions.append(function)
    return functions


def load_mbxp_functions(data_directory: Path, split: str, work_directory: Path) -> dict[str, Function]:
    """Returns the entry point of each solution in `split` ("pool" or "test"), by file name."""
    project = work_directory / "projects" / f"mbxp-{split}"
    entry_points = mbxp.write_project(data_directory, {"pool": mbxp.POOL_IDS, "test": mbxp.TEST_IDS}[split], project)
    functions = load_functions(project, UNLIMITED, work_directory)
    return {function.file_name: function for function in functions if entry_points[function.file_name] == function.name}


def find_translation_pairs(functions_by_file: dict[str, Function]) -> list[TranslationPair]:
    cpp_names = {name: name.replace(".py", ".cpp") for name in functions_by_file if name.endswith(".py")}
    return [
        (functions_by_file[python_name], functions_by_file[cpp_name])
        for python_name, cpp_name in cpp_names.items()
        if cpp_name in functions_by_file
    ]


def generate_synthetic_pairs(functions: list[Function], work_directory: Path) -> list[TranslationPair]:
    """Pairs each Python function that `transliterate` supports with its translation."""
    project = work_directory / "projects" / "mbxp-synthetic"
    if not project.exists():
        staging_directory, rng = project.with_suffix(".part"), random.Random(0)
        staging_directory.mkdir(exist_ok=True)
        for index, function in enumerate(functions):
            if function.file_name.endswith(".py") and (code := transliterate(function.code, rng)):
                (staging_directory / f"{index}.cpp").write_text(code, "utf-8")
        staging_directory.rename(project)
    translations = load_functions(project, UNLIMITED, work_directory)
    return [(functions[int(Path(translation.file_name).stem)], translation) for translation in translations]


def embed_graphs(expert: Expert, graphs: Iterable[Graph]) -> Tensor:
    """Runs `expert` once, on the disjoint union of `graphs`."""
    labels, nodes, edges = [], [], []
    label_count = node_count = 0
    for graph in graphs:
        used_labels, label_indices = torch.cat([graph.nodes[:, 0], graph.edges[:, 2]]).unique(return_inverse=True)
        node_labels, edge_labels = (label_indices + label_count).split([len(graph.nodes), len(graph.edges)])
        labels.append(graph.labels[used_labels].float())
        nodes.append(torch.stack([node_labels, graph.nodes[:, 1]], 1))
        edges.append(torch.cat([graph.edges[:, :2] + node_count, edge_labels[:, None]], 1))
        label_count, node_count = label_count + len(used_labels), node_count + len(graph.nodes)
    graph_indices = torch.repeat_interleave(torch.tensor([len(graph_nodes) for graph_nodes in nodes]))
    embeddings: Tensor = expert(torch.cat(labels), torch.cat(nodes), torch.cat(edges), graph_indices, len(nodes))
    return embeddings
