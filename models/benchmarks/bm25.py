"""BM25, the baseline of both search benchmarks."""

import re

import bm25s
import torch
from torch import Tensor

# Splits identifiers into subwords. Punctuation helps to match code with code, but not a description with code.
SUBWORD_PATTERN = r"v\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+"
SUBWORD_OR_PUNCTUATION_PATTERN = SUBWORD_PATTERN + r"|[^\w\s]"


def compute_scores(queries: list[str], documents: list[str], term_pattern: str) -> Tensor:
    """Returns a matrix of shape [queries, documents]."""

    def tokenize(text: str) -> list[str]:
        return [term.lower() for term in re.findall(term_pattern, text)]

    index = bm25s.BM25(k1=1.2, b=0.75)
    index.index([tokenize(document) for document in documents], show_progress=False)
    return torch.stack([torch.from_numpy(index.get_scores(tokenize(query))) for query in queries])
