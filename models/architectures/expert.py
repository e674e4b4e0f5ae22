"""CodeGRAG's GNN expert. Equation numbers refer to the paper.

Shapes: G graphs with T distinct labels, N nodes and E edges in total, S sentence embedding size, D hidden size per
head, H heads.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

SENTENCE_EMBEDDING_SIZE = 384
GRAPH_EMBEDDING_SIZE = 256
# A graph embedding concatenates two readouts.
READOUT_SIZE = GRAPH_EMBEDDING_SIZE // 2
HIDDEN_SIZE = 128
HEAD_COUNT = 4
NODE_KIND_COUNT = 8
NODE_DROPOUT = 0.05
# Bounded logits cannot overflow, so the softmax over a node's edges needs no maximum.
MAX_LOGIT = 8.0


class Expert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.label_proj = nn.Sequential(
            nn.Linear(SENTENCE_EMBEDDING_SIZE, 2 * HIDDEN_SIZE), nn.SiLU(), nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE)
        )
        self.kind_embedding = nn.Embedding(NODE_KIND_COUNT, HIDDEN_SIZE)
        self.layers = nn.ModuleList([MessagePassing(), MessagePassing()])
        self.readout_gate = nn.Linear(HIDDEN_SIZE, HEAD_COUNT)
        self.readout_proj = nn.Linear(2 * HIDDEN_SIZE, 4 * HIDDEN_SIZE)
        self.output_proj = nn.Sequential(
            nn.BatchNorm1d(4 * HIDDEN_SIZE), nn.Dropout(0.15), nn.Linear(4 * HIDDEN_SIZE, READOUT_SIZE)
        )
        self.bag_readout = BagOfLabelsReadout()
        # The sentence encoder is frozen, so these project its embeddings into the space of the graph embeddings.
        self.intent_proj, self.code_proj = SentenceProjection(), SentenceProjection()

    def forward(self, labels: Tensor, nodes: Tensor, edges: Tensor, graph_indices: Tensor, graph_count: int) -> Tensor:
        """Returns the GraphEmb of each graph, [G, GRAPH_EMBEDDING_SIZE].

        labels: [T, S] sentence embeddings of the node and edge labels
        nodes: [N, 2] label index and kind
        edges: [E, 3] source, target and label index
        graph_indices: [N] the graph that each node belongs to
        """
        label_states = self.label_proj(labels * SENTENCE_EMBEDDING_SIZE**0.5)
        initial_states = label_states.index_select(0, nodes[:, 0]) + 0.2 * self.kind_embedding(nodes[:, 1])
        states = functional.dropout1d(initial_states, NODE_DROPOUT, self.training)
        # Reverse edges, with separate labels, let a definition receive messages from its uses.
        reverse_edges = torch.stack([edges[:, 1], edges[:, 0], edges[:, 2] + labels.shape[0]], 1)
        edges = torch.cat([edges, reverse_edges])
        for layer in self.layers:
            states = layer(states, label_states, edges)

        values = functional.relu(self.readout_proj(torch.cat([initial_states, states], 1)))
        values = values.unflatten(1, (HEAD_COUNT, -1))
        pooled = pool_by_attention(self.readout_gate(states), values, graph_indices, graph_count)  # eq. 6
        readouts = (
            self.output_proj((pooled + 1e-3).sqrt()),
            self.bag_readout(labels, states, nodes[:, 0], graph_indices, graph_count),
        )
        embeddings = torch.cat([functional.normalize(readout.float(), dim=-1) for readout in readouts], 1)
        return functional.normalize(embeddings, dim=-1)


class BagOfLabelsReadout(nn.Module):
    """A weighted sum of random projections of the labels.

    Only the weights are learned, so the result preserves identifiers and constants that never occur in training.
    """

    label_mean: Tensor
    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.gate, self.norm = nn.Linear(HIDDEN_SIZE, 1), nn.BatchNorm1d(READOUT_SIZE, affine=False)
        self.register_buffer("label_mean", torch.zeros(SENTENCE_EMBEDDING_SIZE))
        self.register_buffer("basis", nn.init.orthogonal_(torch.empty(SENTENCE_EMBEDDING_SIZE, READOUT_SIZE)))

    def forward(
        self, labels: Tensor, states: Tensor, label_indices: Tensor, graph_indices: Tensor, graph_count: int
    ) -> Tensor:
        weights = functional.softplus(self.gate(states).float())
        # A label contributes the square root of the total weight of its nodes, which damps frequent labels.
        totals = weights.new_zeros(labels.shape[0], 1).index_add(0, label_indices, weights)
        totals = totals.index_select(0, label_indices)
        directions = functional.normalize(((labels - self.label_mean) @ self.basis).float(), dim=-1)
        weighted = directions.index_select(0, label_indices) * weights * (totals + 1e-4).rsqrt()
        sums = weighted.new_zeros(graph_count, READOUT_SIZE).index_add(0, graph_indices, weighted)
        readout: Tensor = self.norm(functional.normalize(sums, dim=-1))
        return readout


class MessagePassing(nn.Module):
    """Eq. 1 to 5. Keys and values are linear, so they are projected per node and per label, not per edge."""

    def __init__(self) -> None:
        super().__init__()
        self.q_proj = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE, bias=False)
        self.node_kv_proj = nn.Linear(HIDDEN_SIZE, 2 * HIDDEN_SIZE)
        self.edge_kv_proj = nn.Linear(HIDDEN_SIZE, 4 * HIDDEN_SIZE, bias=False)  # for both directions
        self.ffn = nn.Sequential(
            nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE), nn.SiLU(), nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        )
        self.norm = nn.LayerNorm(HIDDEN_SIZE)

    def forward(self, states: Tensor, label_states: Tensor, edges: Tensor) -> Tensor:
        sources, targets, label_indices = edges.unbind(1)
        label_messages = torch.cat(self.edge_kv_proj(label_states).chunk(2, 1))
        messages = self.node_kv_proj(states).index_select(0, sources) + label_messages.index_select(0, label_indices)
        keys, values = messages.unflatten(1, (2, HEAD_COUNT, -1)).unbind(1)  # eq. 1 and 3
        queries = self.q_proj(states).index_select(0, targets).unflatten(1, (HEAD_COUNT, -1))  # eq. 2
        logits = (queries * keys).sum(-1) * (HIDDEN_SIZE // HEAD_COUNT) ** -0.5
        aggregated = pool_by_attention(logits, values, targets, states.shape[0])
        updated: Tensor = self.norm(states + self.ffn(torch.cat([states, aggregated], 1)))
        return updated


class SentenceProjection(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(SENTENCE_EMBEDDING_SIZE, GRAPH_EMBEDDING_SIZE)

    def forward(self, embeddings: Tensor) -> Tensor:
        return functional.normalize(self.linear(embeddings * SENTENCE_EMBEDDING_SIZE**0.5), dim=-1)


def pool_by_attention(logits: Tensor, values: Tensor, group_indices: Tensor, group_count: int) -> Tensor:
    """Eq. 4 and 5: averages `values` [E, H, D] per group, weighted by the per-group softmax of `logits` [E, H]."""
    weights = (MAX_LOGIT * torch.tanh(logits.float() / MAX_LOGIT)).exp()[..., None]
    weighted = weights * values
    totals = weights.new_zeros(group_count, HEAD_COUNT, 1).index_add(0, group_indices, weights)
    sums = weighted.new_zeros(group_count, *values.shape[1:]).index_add(0, group_indices, weighted)
    return (sums / (totals + 1e-9)).flatten(1)
