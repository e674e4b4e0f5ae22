"""The backbone with the LoRA and the soft prompt of CodeGRAG's appendix.

retrograph merges the LoRA into the backbone's weights when it converts them to ONNX.

Shapes: T trained positions, P context positions before them, W hidden size, G key-value heads, H query heads per
key-value head, D head size.
"""

import json
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from models.architectures.expert import GRAPH_EMBEDDING_SIZE
from models.architectures.precision import COMPUTE_DTYPE

LORA_RANK, LORA_ALPHA, LORA_DROPOUT = 8, 16, 0.05
ADAPTER_FILE = "adapter.safetensors"
KeyValues = tuple[Tensor, Tensor]  # [G, P + T, D] each


class LayerWeights(NamedTuple):
    input_layernorm: Tensor
    qkv_proj: Tensor
    o_proj: Tensor
    post_attention_layernorm: Tensor
    gate_up_proj: Tensor
    down_proj: Tensor


class PositionInputs(NamedTuple):
    cosines: Tensor  # [T, 1, D]
    sines: Tensor  # [T, 1, D]
    causal_mask: Tensor  # [T, P + T]


class Adapter(nn.Module):
    """Only the LoRA and the soft prompt are parameters. The backbone's weights are frozen tensors."""

    def __init__(self, checkpoint_directory: Path):
        super().__init__()
        config = json.loads((checkpoint_directory / "config.json").read_text())
        weights = load_file(checkpoint_directory / "model.safetensors")
        weights = {name: tensor.to(COMPUTE_DTYPE) for name, tensor in weights.items()}
        hidden_size, layer_indices = config["hidden_size"], range(config["num_hidden_layers"])
        self.num_key_value_heads, self.rms_norm_eps = config["num_key_value_heads"], config["rms_norm_eps"]
        self.head_dim = hidden_size // config["num_attention_heads"]
        self.rope_inv_freq = config["rope_theta"] ** (-torch.arange(0, self.head_dim, 2) / self.head_dim)
        self.embed_tokens, self.norm_weight = weights["model.embed_tokens.weight"], weights["model.norm.weight"]
        self.layers = [get_layer_weights(weights, index) for index in layer_indices]

        self.q_lora = nn.ModuleList(Lora(hidden_size, hidden_size) for _ in layer_indices)
        self.v_lora = nn.ModuleList(Lora(hidden_size, self.num_key_value_heads * self.head_dim) for _ in layer_indices)
        self.soft_prompt = nn.Linear(GRAPH_EMBEDDING_SIZE, hidden_size)
        nn.init.normal_(self.soft_prompt.weight, std=float(self.embed_tokens.float().std()) / 2)
        self.soft_prompt.bias.data = self.embed_tokens.float().mean(0)

    def forward(self, tokens: Tensor, graph_embedding: Tensor, context_length: int, target_start: int) -> Tensor:
        """Returns the loss of each of `tokens[target_start:]`. A negative token marks the soft prompt's position.

        The first `context_length` positions run without gradients, which halves their cost.
        """
        token_embeddings = self.embed_tokens[tokens.clamp(min=0)].float()
        embeddings = torch.where(tokens[:, None] < 0, self.soft_prompt(graph_embedding), token_embeddings)
        context_states, states = embeddings[:context_length].detach(), embeddings[context_length:]
        context_positions = self.encode_positions(0, context_length)
        positions = self.encode_positions(context_length, len(tokens))
        for index in range(len(self.layers)):
            with torch.no_grad():
                context_states, past = self.run_layer(index, context_states, context_positions, None)
            states, _ = self.run_layer(index, states, positions, past)
        states = self.rms_norm(states[target_start - context_length - 1 : -1], self.norm_weight)
        logits = (states @ self.embed_tokens.T).float()
        return functional.cross_entropy(logits, tokens[target_start:], reduction="none")

    def encode_positions(self, start: int, end: int) -> PositionInputs:
        angles = torch.arange(start, end)[:, None, None] * self.rope_inv_freq
        cosines, sines = angles.cos().repeat(1, 1, 2), torch.cat([-angles.sin(), angles.sin()], 2)
        causal_mask = (torch.arange(end) > torch.arange(start, end)[:, None]) * -1e4
        return PositionInputs(*(tensor.to(COMPUTE_DTYPE) for tensor in (cosines, sines, causal_mask)))

    def run_layer(
        self, index: int, x: Tensor, positions: PositionInputs, past: KeyValues | None
    ) -> tuple[Tensor, KeyValues]:
        """Runs Llama layer `index` on `x` [T, W]. Returns the hidden states and the layer's KV cache."""
        weights, head_dim = self.layers[index], self.head_dim
        normed, key_value_size = self.rms_norm(x, weights.input_layernorm), self.num_key_value_heads * head_dim
        query, key, value = (normed @ weights.qkv_proj.T).split([x.shape[1], key_value_size, key_value_size], 1)
        lora_input = functional.dropout(normed, LORA_DROPOUT, self.training and torch.is_grad_enabled())
        query, value = self.q_lora[index](query, lora_input), self.v_lora[index](value, lora_input)
        query, key, value = (part.unflatten(1, (-1, head_dim)) for part in (query * head_dim**-0.5, key, value))
        query, key = (
            part * positions.cosines + part.roll(head_dim // 2, -1) * positions.sines for part in (query, key)
        )
        keys, values = key.transpose(0, 1), value.transpose(0, 1)
        if past is not None:
            keys, values = torch.cat([past[0], keys], 1), torch.cat([past[1], values], 1)

        # On the CPU, two bfloat16 matrix products take half the time of `scaled_dot_product_attention`.
        queries = query.transpose(0, 1).reshape(self.num_key_value_heads, -1, head_dim)  # [G, H * T, D]
        scores = (queries @ keys.transpose(1, 2)).unflatten(1, (-1, len(x)))  # [G, H, T, P + T]
        attention = (scores + positions.causal_mask).softmax(-1).flatten(1, 2)
        x = x + (attention @ values).reshape(-1, len(x), head_dim).transpose(0, 1).flatten(1) @ weights.o_proj.T

        gate, up = (self.rms_norm(x, weights.post_attention_layernorm) @ weights.gate_up_proj.T).chunk(2, 1)
        return x + (functional.silu(gate) * up) @ weights.down_proj.T, (keys, values)

    def rms_norm(self, x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, x.shape[1:], None, self.rms_norm_eps).to(COMPUTE_DTYPE) * weight

    def save(self, directory: Path) -> None:
        """Writes `ADAPTER_FILE` in float16, with the LoRA scaling folded into the `up` matrices."""
        tensors = {"soft.weight": self.soft_prompt.weight, "soft.bias": self.soft_prompt.bias}
        for projection, loras in (("q_proj", self.q_lora), ("v_proj", self.v_lora)):
            for index, lora in enumerate(loras):
                assert isinstance(lora, Lora)
                module = f"model.layers.{index}.self_attn.{projection}"
                tensors |= {f"{module}.down": lora.down, f"{module}.up": lora.up * LORA_ALPHA / LORA_RANK}
        directory.mkdir(parents=True, exist_ok=True)
        save_file({name: tensor.detach().half() for name, tensor in tensors.items()}, directory / ADAPTER_FILE)


class Lora(nn.Module):
    def __init__(self, in_features: int, out_features: int):
        super().__init__()
        self.down = nn.Parameter(torch.randn(LORA_RANK, in_features) * in_features**-0.5)
        self.up = nn.Parameter(torch.zeros(out_features, LORA_RANK))

    def forward(self, frozen_output: Tensor, x: Tensor) -> Tensor:
        down, up = self.down.to(COMPUTE_DTYPE), self.up.to(COMPUTE_DTYPE)
        return torch.addmm(frozen_output, x @ down.T, up.T, alpha=LORA_ALPHA / LORA_RANK)


def get_layer_weights(weights: dict[str, Tensor], index: int) -> LayerWeights:
    def concatenate(*modules: str) -> Tensor:
        return torch.cat([weights[f"model.layers.{index}.{module}.weight"] for module in modules])

    return LayerWeights(
        input_layernorm=concatenate("input_layernorm"),
        qkv_proj=concatenate("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
        o_proj=concatenate("self_attn.o_proj"),
        post_attention_layernorm=concatenate("post_attention_layernorm"),
        gate_up_proj=concatenate("mlp.gate_proj", "mlp.up_proj"),
        down_proj=concatenate("mlp.down_proj"),
    )
