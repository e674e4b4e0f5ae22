"""The RETROcode layers, trained on top of a frozen backbone. Equation numbers refer to the paper.

Shapes: B lines of T positions, U chunks of M positions, N positions in total, K neighbours of L tokens, C candidates,
P intent tokens, S sentence embedding size, W the backbone's hidden size, D the hidden size of these layers.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.architectures.expert import SENTENCE_EMBEDDING_SIZE

# Finite, because negative infinity would give NaN gradients.
MASKED_LOGIT = -1e4
RMS_NORM_EPS = 1e-6
ROPE_THETA = 100.0


@dataclass(frozen=True)
class RetrocodeConfig:
    """The fields without a default are determined by the training examples."""

    backbone_hidden_size: int
    neighbour_count: int
    neighbour_length: int
    chunk_length: int
    candidate_feature_count: int
    exact_match_feature_count: int
    position_feature_count: int
    hidden_size: int = 96
    num_attention_heads: int = 3
    dropout: float = 0.1
    parallel_cross_attention: bool = False  # eq. 7 instead of eq. 6


@dataclass
class CandidateBatch:
    """The candidate tokens of N positions."""

    embeddings: Tensor  # [N, C, D], from `Retrocode.token_proj`
    neighbour_matches: Tensor  # [N, C, K * L]: 1 where the candidate equals the neighbour's token
    features: Tensor  # [N, C, candidate_feature_count]
    # [N, C + 1]: the backbone's distribution, padded with MASKED_LOGIT. The last column covers all other tokens.
    log_probabilities: Tensor


@dataclass
class CrossAttentionInputs:
    """A weight of 0 disables the corresponding cross-attention."""

    neighbour_states: Tensor  # [U, K * L, D], from `Retrocode.encode_neighbours`
    neighbour_weights: Tensor  # [U]
    intent_states: Tensor  # [B, P, S]
    intent_mask: Tensor  # [B, P] of 0 or MASKED_LOGIT
    intent_weights: Tensor  # [B]


class Layers(nn.Module):
    """The RETROcode layers and their baseline, which are trained on the same batches."""

    def __init__(self, config: RetrocodeConfig):
        super().__init__()
        self.config, self.retrocode, self.suffix_gate = config, Retrocode(config), SuffixGate(config)


class Retrocode(nn.Module):
    def __init__(self, config: RetrocodeConfig):
        super().__init__()
        self.config, hidden_size, backbone_size = config, config.hidden_size, config.backbone_hidden_size
        self.token_proj = nn.Sequential(nn.RMSNorm(backbone_size, RMS_NORM_EPS), nn.Linear(backbone_size, hidden_size))
        self.state_proj = nn.Sequential(
            nn.RMSNorm(backbone_size, RMS_NORM_EPS), nn.Dropout(config.dropout), nn.Linear(backbone_size, hidden_size)
        )
        self.position_feature_proj = nn.Linear(config.position_feature_count, hidden_size)
        # Rotary embeddings are relative, but the decoder needs a neighbour's rank and the boundary of its N and F.
        self.neighbour_position_embedding = nn.Parameter(
            torch.randn(config.neighbour_count, config.neighbour_length, hidden_size) * 0.1
        )
        self.encoder_attention, self.encoder_ffn = Attention(config), FeedForward(config)
        self.first_attention, self.first_ffn = Attention(config), FeedForward(config)
        self.second_attention, self.second_ffn = Attention(config), FeedForward(config)
        self.intent_proj = nn.Sequential(
            nn.RMSNorm(SENTENCE_EMBEDDING_SIZE, RMS_NORM_EPS), nn.Linear(SENTENCE_EMBEDDING_SIZE, hidden_size)
        )
        self.intent_attention, self.neighbour_attention = Attention(config), Attention(config)
        self.merge_proj = nn.Linear(hidden_size, hidden_size) if config.parallel_cross_attention else nn.Identity()
        self.pointer = Pointer(config)
        if isinstance(self.merge_proj, nn.Linear):
            # Starts as the mean of both branches, so that it can be fine-tuned from sequential layers.
            self.merge_proj.weight.data = torch.eye(hidden_size) / 2
            self.merge_proj.bias.data = torch.zeros(hidden_size)

    def encode_neighbours(self, embeddings: Tensor) -> Tensor:
        """Eq. 8, applied to each neighbour separately: [U, K, L, D] to [U, K * L, D]."""
        x = (embeddings + self.neighbour_position_embedding).flatten(0, 1)
        states: Tensor = self.encoder_ffn(self.encoder_attention.self_attend(x, is_causal=False))
        return states.reshape(embeddings.shape[0], -1, self.config.hidden_size)

    def encode_line(self, hidden_states: Tensor) -> Tensor:
        """The first decoder layer (eq. 4) and the self-attention of the second: [B, T, W] to [B, T, D]."""
        x = self.first_ffn(self.first_attention.self_attend(self.state_proj(hidden_states), is_causal=True))
        return self.second_attention.self_attend(x, is_causal=True)

    def cross_attend(self, x: Tensor, position_features: Tensor, inputs: CrossAttentionInputs) -> tuple[Tensor, Tensor]:
        """The remainder of the second decoder layer (eq. 6 or 7). Each chunk attends only to its own neighbours.

        Takes `x` [B, T, D] and `position_features` [B, T, position_feature_count]. Returns the states [U, M, D] and
        the pointer's attention over the neighbours' tokens, [U, M, K * L].
        """
        x = x + self.position_feature_proj(position_features)
        intent, mask = self.intent_proj(inputs.intent_states), inputs.intent_mask[:, None, None]
        with_intent = self.intent_attention.cross_attend(x, intent, inputs.intent_weights[:, None, None], mask)

        neighbours, weights = inputs.neighbour_states, inputs.neighbour_weights[:, None, None]
        x, with_intent = (states.reshape(neighbours.shape[0], -1, x.shape[-1]) for states in (x, with_intent))
        if self.config.parallel_cross_attention:
            x = self.merge_proj(self.neighbour_attention.cross_attend(x, neighbours, weights) + with_intent)
        else:
            x = self.neighbour_attention.cross_attend(with_intent, neighbours, weights)
        x = self.second_ffn(x)
        return x, self.pointer.compute_attention(x, neighbours) * weights

    def forward(
        self,
        hidden_states: Tensor,
        position_features: Tensor,
        inputs: CrossAttentionInputs,
        position_indices: Tensor,
        candidates: CandidateBatch,
    ) -> Tensor:
        """Returns log-probabilities [N, C + 1] at `position_indices` [N] of the B * T positions. M must divide T."""
        states, attention = self.cross_attend(self.encode_line(hidden_states), position_features, inputs)
        states, attention = states.flatten(0, 1)[position_indices], attention.flatten(0, 1)[position_indices]
        log_probabilities: Tensor = self.pointer(states, attention, candidates)
        return log_probabilities


class Pointer(nn.Module):
    """Scores the candidates from their features, the decoder's state and its attention over the neighbours."""

    def __init__(self, config: RetrocodeConfig):
        super().__init__()
        hidden_size = config.hidden_size
        self.q_proj = nn.Linear(hidden_size, hidden_size, bias=False)
        self.state_proj = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(hidden_size, 2 * hidden_size))
        self.feature_proj = nn.Linear(config.candidate_feature_count, hidden_size)
        self.attention_proj = nn.Linear(1, hidden_size, bias=False)
        self.gate = CopyGate(hidden_size)

    def compute_attention(self, states: Tensor, neighbour_states: Tensor) -> Tensor:
        scores: Tensor = self.q_proj(states) @ neighbour_states.transpose(1, 2)
        return torch.softmax(scores * states.shape[-1] ** -0.5, -1)

    def forward(self, states: Tensor, attention: Tensor, candidates: CandidateBatch) -> Tensor:
        bias, scale = self.state_proj(states)[:, None].chunk(2, -1)  # [N, 1, D] each
        candidate_attention = (candidates.neighbour_matches * attention[:, None]).sum(-1)  # [N, C]
        x = self.attention_proj(candidate_attention[..., None]) + candidates.embeddings * (1 + scale) / 2
        x = self.feature_proj(candidates.features) + x + bias
        log_probabilities: Tensor = self.gate(x, candidates.log_probabilities)
        return log_probabilities


class SuffixGate(nn.Module):
    """The evaluation baseline: a copy gate whose only inputs are the features of exact suffix matches."""

    def __init__(self, config: RetrocodeConfig):
        super().__init__()
        self.feature_count = config.exact_match_feature_count
        self.feature_proj, self.gate = nn.Linear(self.feature_count, config.hidden_size), CopyGate(config.hidden_size)

    def forward(self, features: Tensor, backbone_log_probabilities: Tensor) -> Tensor:
        x = self.feature_proj(features[..., : self.feature_count])
        log_probabilities: Tensor = self.gate(x, backbone_log_probabilities)
        return log_probabilities


class CopyGate(nn.Module):
    """Interpolates between a copy distribution, which ignores the backbone, and a corrected backbone distribution."""

    def __init__(self, hidden_size: int):
        super().__init__()
        self.copy_head = nn.Linear(hidden_size, 1)
        self.probability_proj = nn.Linear(3, hidden_size, bias=False)
        self.residual_proj = nn.Linear(hidden_size, hidden_size)
        self.candidate_proj = nn.Linear(hidden_size, hidden_size)
        self.pooled_proj = nn.Linear(hidden_size, hidden_size, bias=False)
        self.correction_head = nn.Linear(hidden_size, 2)
        self.gate_head = nn.Sequential(nn.Linear(hidden_size, hidden_size), nn.SiLU(), nn.Linear(hidden_size, 2))
        for parameter in self.correction_head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, backbone_log_probabilities: Tensor) -> Tensor:
        """Maps `x` [N, C, D] and `backbone_log_probabilities` [N, C + 1] to log-probabilities [N, C + 1]."""
        logits, remainder_logit = backbone_log_probabilities[:, :-1], backbone_log_probabilities[:, -1:]
        mask = (logits <= MASKED_LOGIT) * MASKED_LOGIT
        logits = logits.clamp(min=-30)
        copy_logits = self.copy_head(functional.silu(x)).squeeze(-1).float() + mask

        x = functional.silu(x + self.probability_proj(torch.stack([logits / 8, logits.exp(), (logits / 4).exp()], -1)))
        x = x + functional.silu(self.residual_proj(x))
        # Max pooling over the candidates lets each be scored against the others.
        pooling_mask = mask[..., None].to(x.dtype)
        x = x + functional.silu(self.candidate_proj(x) + self.pooled_proj((x + pooling_mask).amax(1, True)))
        shift, scale = self.correction_head(x).float().unbind(-1)
        gate_logit, remainder_shift = self.gate_head((x + pooling_mask).amax(1)).float().chunk(2, -1)

        corrected = torch.cat([logits * (1 + scale / 4) + shift + mask, remainder_logit + remainder_shift], -1)
        copy_distribution = functional.pad(copy_logits.softmax(-1), (0, 1))
        return (torch.lerp(corrected.softmax(-1), copy_distribution, torch.sigmoid(gate_logit - 2)) + 1e-12).log()


class Attention(nn.Module):
    """The paper's attention sublayer: RMSNorm(x + attention(x))."""

    def __init__(self, config: RetrocodeConfig):
        super().__init__()
        self.num_attention_heads, hidden_size = config.num_attention_heads, config.hidden_size
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (
            nn.Linear(hidden_size, hidden_size, bias=False) for _ in range(4)
        )
        self.dropout, self.norm = nn.Dropout(config.dropout), nn.RMSNorm(hidden_size, RMS_NORM_EPS)

    def self_attend(self, x: Tensor, is_causal: bool) -> Tensor:
        query, key = apply_rope(self.split_heads(self.q_proj(x))), apply_rope(self.split_heads(self.k_proj(x)))
        positions = torch.arange(x.shape[1])
        mask = (positions[None] > positions[:, None]) * MASKED_LOGIT if is_causal else 0.0
        return self.add_and_norm(x, self.compute_output(query, key, x, mask))

    def cross_attend(self, x: Tensor, memory: Tensor, weight: Tensor, mask: Tensor | float = 0.0) -> Tensor:
        query, key = self.split_heads(self.q_proj(x)), self.split_heads(self.k_proj(memory))
        return self.add_and_norm(x, weight * self.compute_output(query, key, memory, mask))

    def compute_output(self, query: Tensor, key: Tensor, memory: Tensor, mask: Tensor | float) -> Tensor:
        scores = query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5 + mask
        heads = scores.softmax(-1) @ self.split_heads(self.v_proj(memory))
        output: Tensor = self.o_proj(heads.transpose(1, 2).flatten(2))
        return output

    def split_heads(self, x: Tensor) -> Tensor:
        """[B, T, D] to [B, heads, T, D / heads]."""
        return x.reshape(x.shape[0], x.shape[1], self.num_attention_heads, -1).transpose(1, 2)

    def add_and_norm(self, x: Tensor, update: Tensor) -> Tensor:
        output: Tensor = self.norm(x.float() + self.dropout(update))
        return output


class FeedForward(nn.Module):
    """The paper's feed-forward sublayer: RMSNorm(x + mlp(x))."""

    def __init__(self, config: RetrocodeConfig):
        super().__init__()
        hidden_size, intermediate_size = config.hidden_size, 2 * config.hidden_size
        self.mlp = nn.Sequential(
            nn.Linear(hidden_size, intermediate_size),
            nn.SiLU(),
            nn.Linear(intermediate_size, hidden_size),
            nn.Dropout(config.dropout),
        )
        self.norm = nn.RMSNorm(hidden_size, RMS_NORM_EPS)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.norm(x.float() + self.mlp(x))
        return output


def apply_rope(x: Tensor) -> Tensor:
    """Applies rotary position embeddings to `x` [B, heads, T, D / heads]."""
    pair_count = x.shape[-1] // 2
    angles = torch.arange(x.shape[-2])[:, None] * ROPE_THETA ** (-torch.arange(pair_count) / pair_count)
    cosines, sines, (first, second) = angles.cos().to(x.dtype), angles.sin().to(x.dtype), x.chunk(2, -1)
    return torch.cat([first * cosines - second * sines, first * sines + second * cosines], -1)
