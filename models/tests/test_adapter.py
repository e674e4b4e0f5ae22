"""Compares the adapter's implementation of the backbone with that of `transformers`."""

import torch
from transformers import AutoModelForCausalLM

from models.architectures.adapter import Adapter
from models.architectures.expert import GRAPH_EMBEDDING_SIZE
from models.training.adapter import download_backbone


@torch.no_grad()
def test_untrained_adapter_matches_transformers():
    tokens = torch.tensor([198, 1604, 2719, 24, 81, 28, 278, 727, 472, 1003, 253, 1232, 278, 198])
    logits = AutoModelForCausalLM.from_pretrained(download_backbone(), dtype=torch.float32)(tokens[None]).logits[0]
    expected = torch.nn.functional.cross_entropy(logits[5:-1], tokens[6:], reduction="none")
    adapter = Adapter(download_backbone()).eval()
    actual = adapter(tokens, torch.zeros(GRAPH_EMBEDDING_SIZE), context_length=3, target_start=6)
    torch.testing.assert_close(actual, expected, atol=0.3, rtol=0)
