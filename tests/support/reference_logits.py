"""Writes the tokens of standard input and their reference logits, from `transformers` with the adapter merged in.

Usage: reference_logits.py REPOSITORY REVISION ADAPTER OUTPUT
"""

import sys

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

repository, revision, adapter_path, output_path = sys.argv[1:]
tokens = AutoTokenizer.from_pretrained(repository, revision=revision)(sys.stdin.read(), return_tensors="pt").input_ids
model = AutoModelForCausalLM.from_pretrained(repository, revision=revision, dtype=torch.float32)
adapter = load_file(adapter_path)
with torch.no_grad():
    for module in (key.removesuffix(".up") for key in adapter if key.endswith(".up")):
        model.get_submodule(module).weight += adapter[f"{module}.up"].float() @ adapter[f"{module}.down"].float()
    logits = model(tokens).logits
save_file({"tokens": tokens[0].int(), "logits": logits[0]}, output_path)
