"""Measures retrieval with the GNN expert.

`twins` retrieves the C++ translations of MBXP's Python functions, and `ablations` repeats that without each training
objective. `cosqa-dev` and `cosqa-test` run `retrograph search` on CoSQA (Huang et al. 2021, on the functions of Husain
et al. 2019; C-UDA).
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from models.architectures.expert import Expert
from models.benchmarks import bm25
from models.data.functions import Function, TranslationPair, embed_graphs, find_translation_pairs, load_mbxp_functions
from models.executables import embed_sentences, run_retrograph
from models.paths import TRAINED_DIRECTORY, create_default_work_directory
from models.training.expert import OBJECTIVES, train_expert
from models.training.export import load_expert

# The sequence length that the sentence encoder was trained with.
MAX_SENTENCE_TOKENS = 256
MAX_RESULTS = 100
# Takes queries, documents and whether identifiers are masked. Returns scores of shape [queries, documents].
Scorer = Callable[[list[Function], list[Function], bool], Tensor]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory that contains mbxp/ and cosqa/")
    parser.add_argument("measures", nargs="+", choices=["twins", "ablations", "cosqa-dev", "cosqa-test"])
    parser.add_argument(
        "--work", type=Path, default=create_default_work_directory(), help="directory for cached results"
    )
    arguments = parser.parse_args()
    for measure in arguments.measures:
        if measure == "twins":
            measure_translation_retrieval(arguments.data, arguments.work)
        elif measure == "ablations":
            measure_objective_ablations(arguments.data, arguments.work)
        else:
            measure_cosqa(arguments.data / "cosqa", measure.removeprefix("cosqa-"), arguments.work)


def measure_translation_retrieval(data_directory: Path, work_directory: Path) -> None:
    pairs = load_test_pairs(data_directory, work_directory)
    report_recall("BM25", score_with_bm25, pairs)
    report_recall("sentence encoder", score_with_sentence_encoder, pairs)
    report_recall("GraphEmb", partial(score_with_expert, load_expert(TRAINED_DIRECTORY)), pairs)


def measure_objective_ablations(data_directory: Path, work_directory: Path) -> None:
    pairs = load_test_pairs(data_directory, work_directory)
    for ablated in OBJECTIVES:
        expert = train_expert(data_directory, work_directory, [name for name in OBJECTIVES if name != ablated])
        report_recall(f"without {ablated}", partial(score_with_expert, expert), pairs)


def load_test_pairs(data_directory: Path, work_directory: Path) -> list[TranslationPair]:
    pairs = find_translation_pairs(load_mbxp_functions(data_directory, "test", work_directory))
    print(f"Recall@1 of the C++ translation of {len(pairs)} Python functions: masked, with identifiers", flush=True)
    return pairs


def report_recall(name: str, scorer: Scorer, pairs: list[TranslationPair]) -> None:
    queries, documents = [python for python, _ in pairs], [cpp for _, cpp in pairs]
    recalls = [
        (compute_ranks(scorer(queries, documents, is_masked), torch.arange(len(pairs))) == 1).float().mean()
        for is_masked in (True, False)
    ]
    print(f"{name:26}" + ", ".join(f"{recall:.1%}" for recall in recalls), flush=True)


def get_code(functions: list[Function], is_masked: bool) -> list[str]:
    return [function.masked_code if is_masked else function.code for function in functions]


def score_with_bm25(queries: list[Function], documents: list[Function], is_masked: bool) -> Tensor:
    pattern = bm25.SUBWORD_OR_PUNCTUATION_PATTERN
    return bm25.compute_scores(get_code(queries, is_masked), get_code(documents, is_masked), pattern)


def score_with_sentence_encoder(queries: list[Function], documents: list[Function], is_masked: bool) -> Tensor:
    query_embeddings, document_embeddings = (
        embed_sentences(get_code(functions, is_masked), MAX_SENTENCE_TOKENS) for functions in (queries, documents)
    )
    return query_embeddings @ document_embeddings.T


@torch.no_grad()
def score_with_expert(expert: Expert, queries: list[Function], documents: list[Function], is_masked: bool) -> Tensor:
    query_embeddings, document_embeddings = (
        embed_graphs(expert, [function.masked_graph if is_masked else function.graph for function in functions])
        for functions in (queries, documents)
    )
    return query_embeddings @ document_embeddings.T


def measure_cosqa(data_directory: Path, split: str, work_directory: Path) -> None:
    indices_by_code = json.loads((data_directory / "code_idx_map.json").read_text("utf-8"))
    documents, project = sorted(indices_by_code, key=indices_by_code.get), work_directory / "projects" / "cosqa"
    project.mkdir(parents=True, exist_ok=True)
    for index, code in enumerate(documents):
        if not (project / f"{index}.py").exists():
            (project / f"{index}.py").write_text(code + "\n", "utf-8")
    examples = json.loads((data_directory / f"cosqa-retrieval-{split}-500.json").read_text("utf-8"))
    queries, expected = [example["doc"] for example in examples], [example["retrieval_idx"] for example in examples]

    output = run_retrograph("search", "--project", project, "--limit", MAX_RESULTS, "--json", "--", *queries)
    search_ranks = []
    for line, expected_index in zip(output.splitlines(), expected, strict=True):
        results = list(dict.fromkeys(int(Path(hit["path"]).stem) for hit in json.loads(line)))
        search_ranks.append(results.index(expected_index) + 1 if expected_index in results else torch.inf)
    bm25_ranks = compute_ranks(bm25.compute_scores(queries, documents, bm25.SUBWORD_PATTERN), torch.tensor(expected))

    print(f"CoSQA {split}: {len(queries)} queries, {len(documents)} functions")
    for name, ranks in (("BM25", bm25_ranks), ("retrograph search", torch.tensor(search_ranks))):
        print(f"{name:26}MRR {(1 / ranks).mean():.3f}, recall@1 {(ranks == 1).float().mean():.1%}", flush=True)


def compute_ranks(scores: Tensor, expected: Tensor) -> Tensor:
    """Returns the 1-based rank of each query's `expected` document. Ties are broken by document index."""
    return (scores.argsort(dim=1, descending=True, stable=True) == expected[:, None]).nonzero()[:, 1] + 1


if __name__ == "__main__":
    main()
