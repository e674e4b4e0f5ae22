"""Writes a tiny random checkpoint, and its reference logits from `transformers` for the tokens 10 to 209.

Usage: tiny_checkpoint.py qwen2|llama OUTPUT_DIRECTORY
"""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import LlamaConfig, LlamaForCausalLM, Qwen2Config, Qwen2ForCausalLM

QWEN_SPLIT_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
DIMENSIONS = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}


def create_tokenizer(alphabet, merges, added_tokens, model_options=None, **components):
    vocabulary = {piece: index for index, piece in enumerate([*alphabet, *map("".join, merges)])}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added_tokens = [
        {"id": len(vocabulary) + index, "content": name, "special": "fim" not in name, **flags}
        for index, name in enumerate(added_tokens)
    ]
    model = {"type": "BPE", "vocab": vocabulary, "merges": merges, **(model_options or {})}
    return {"version": "1.0", "added_tokens": added_tokens, "model": model, **components}


def create_qwen2():
    """Covers sharding, biases, a padded vocabulary, FIM tokens, and tokens that merge punctuation with a newline."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    alphabet = [*map(chr, printable), *map(chr, range(256, 512 - len(printable)))]
    merges = [
        [")", "Ċ"],
        [":", "Ċ"],
        [")", ":Ċ"],
        ["Ġ", "Ġ"],
        ["ĠĠ", "Ġ"],
        ["Ċ", "Ċ"],
        *(["Ġ", character] for character in "dprx"),
    ]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    split = {"type": "Split", "pattern": {"Regex": QWEN_SPLIT_PATTERN}, "behavior": "Isolated", "invert": False}
    added_tokens = ["<|endoftext|>", "<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>"]
    components = {
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
    }
    config = Qwen2Config(vocab_size=320, num_key_value_heads=1, tie_word_embeddings=True, **DIMENSIONS)
    return (
        Qwen2ForCausalLM(config).bfloat16(),
        create_tokenizer(alphabet, merges, added_tokens, decoder=byte_level, **components),
        "60KB",
    )


def create_llama():
    """Covers an untied output embedding, RoPE scaling, a BOS token, and SentencePiece encoding."""
    alphabet = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", *map(chr, range(33, 127))]
    merges = [["▁", "▁"], ["▁▁", "▁"], *(["▁", character] for character in "dprx")]
    encode_space = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    decode_space = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    single = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    special_tokens = {"<s>": {"id": "<s>", "ids": [len(alphabet) + len(merges)], "tokens": ["<s>"]}}
    components = {
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, encode_space]},
        "decoder": {"type": "Sequence", "decoders": [decode_space, {"type": "ByteFallback"}, {"type": "Fuse"}, strip]},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": special_tokens,
        },
    }
    scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
    rope_parameters = {"rope_type": "llama3", "rope_theta": 5000.0, **scaling}
    config = LlamaConfig(
        vocab_size=len(alphabet) + len(merges) + 2, head_dim=48, rope_parameters=rope_parameters, **DIMENSIONS
    )
    return (
        LlamaForCausalLM(config).half(),
        create_tokenizer(alphabet, merges, ["<s>", "</s>"], {"byte_fallback": True}, **components),
        "1GB",
    )


model_type, output_directory = sys.argv[1], Path(sys.argv[2])
torch.manual_seed(0)
model, tokenizer, max_shard_size = {"qwen2": create_qwen2, "llama": create_llama}[model_type]()
with torch.no_grad():
    # Large enough that every weight affects the logits.
    for name, weights in model.named_parameters():
        weights.normal_(1.0 if "norm" in name else 0.0, 0.15)
    if not model.config.tie_word_embeddings:
        # Real models have activations at the first position whose squares overflow float16.
        model.get_input_embeddings().weight[10] *= 2**15
    model.save_pretrained(output_directory, max_shard_size=max_shard_size)
    (output_directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    reference = type(model).from_pretrained(output_directory, dtype=torch.float32)
    save_file({"logits": reference(torch.arange(10, 210)[None]).logits[0]}, output_directory / "reference")
