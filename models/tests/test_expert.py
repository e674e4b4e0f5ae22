"""Compares the committed GNN expert in PyTorch with `retrograph search`."""

import json
import statistics

import torch

from models.data.functions import embed_graphs, load_functions
from models.executables import run_retrograph
from models.paths import REPOSITORY_ROOT, TRAINED_DIRECTORY
from models.training.export import load_expert

FIXTURES = REPOSITORY_ROOT / "src" / "graph" / "tests" / "fixtures"


@torch.no_grad()
def test_search_scores_match_pytorch(tmp_path):
    functions = load_functions(FIXTURES, 100, tmp_path)
    names = [function.name for function in functions]
    query = next(
        function for function in functions if names.count(function.name) == 1 and len(function.graph.nodes) > 20
    )
    expert = load_expert(TRAINED_DIRECTORY)
    embeddings = embed_graphs(expert, [function.graph for function in functions])
    expected_scores = (embeddings @ embed_graphs(expert, [query.graph])[0]).tolist()

    options = ["--project", FIXTURES, "--like", FIXTURES / query.file_name, "--function", query.name, "--json"]
    hits = json.loads(run_retrograph("search", *options))
    scores = {hit["name"].replace("::", ".").split(".")[-1]: hit["score"] for hit in hits}
    errors = [
        abs(scores[name] - expected) for name, expected in zip(names, expected_scores, strict=True) if name in scores
    ]
    assert len(errors) >= 3
    assert statistics.median_high(errors) < 0.02
