"""Saves trained models as ONNX for retrograph and as safetensors for PyTorch, and loads the latter."""

import json
from dataclasses import asdict
from pathlib import Path

import onnx
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from models import feature_schema
from models.architectures.expert import SENTENCE_EMBEDDING_SIZE, Expert
from models.architectures.retrocode import CandidateBatch, CrossAttentionInputs, Layers, RetrocodeConfig

LAYERS_WEIGHTS_FILE = "weights.safetensors"
EXPERT_WEIGHTS_FILE = "expert.safetensors"
# An example tensor and the dynamic axes of each ONNX input, in the order of the parameters of `forward`.
InputSpecs = dict[str, tuple[Tensor, dict[int, object]]]


class NeighbourEncoder(nn.Module):
    def __init__(self, layers: Layers):
        super().__init__()
        self.model = layers.retrocode

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.model.encode_neighbours(self.model.token_proj(embeddings)[None])[0]


class SinglePositionDecoder(nn.Module):
    """Returns the candidates' probabilities at the last position of one line."""

    def __init__(self, layers: Layers):
        super().__init__()
        self.model = layers.retrocode

    def forward(
        self,
        hidden_states: Tensor,
        neighbour_states: Tensor,
        use_neighbours: Tensor,
        intent_states: Tensor,
        use_intent: Tensor,
        candidate_embeddings: Tensor,
        neighbour_matches: Tensor,
        candidate_features: Tensor,
        log_probabilities: Tensor,
        position_features: Tensor,
    ) -> Tensor:
        intent_mask = torch.zeros(1, intent_states.shape[0])
        inputs = CrossAttentionInputs(
            neighbour_states[None], use_neighbours, intent_states[None], intent_mask, use_intent
        )
        last_state = self.model.encode_line(hidden_states[None])[:, -1:]
        last_state, attention = self.model.cross_attend(last_state, position_features[None], inputs)
        embeddings = self.model.token_proj(candidate_embeddings)[None]
        candidates = CandidateBatch(embeddings, neighbour_matches[None], candidate_features[None], log_probabilities)
        return torch.exp(self.model.pointer(last_state[0], attention[0], candidates))


class SinglePositionSuffixGate(nn.Module):
    def __init__(self, layers: Layers):
        super().__init__()
        self.model = layers.suffix_gate

    def forward(self, candidate_features: Tensor, log_probabilities: Tensor) -> Tensor:
        return torch.exp(self.model(candidate_features[None], log_probabilities))


class SingleGraphExpert(nn.Module):
    def __init__(self, expert: Expert):
        super().__init__()
        self.model = expert

    def forward(self, labels: Tensor, nodes: Tensor, edges: Tensor) -> Tensor:
        embedding: Tensor = self.model(labels, nodes, edges, nodes[:, 0] * 0, 1)
        return embedding


def export_layers(layers: Layers, directory: Path) -> None:
    config = layers.config
    neighbour_token_count = config.neighbour_count * config.neighbour_length
    line, intent, candidates = (torch.export.Dim(name, min=1) for name in ("line", "intent", "candidates"))
    decoder_inputs: InputSpecs = {
        "hidden_states": (torch.zeros(5, config.backbone_hidden_size), {0: line}),
        "neighbour_states": (torch.zeros(neighbour_token_count, config.hidden_size), {}),
        "use_neighbours": (torch.zeros(1), {}),
        "intent_states": (torch.zeros(9, SENTENCE_EMBEDDING_SIZE), {0: intent}),
        "use_intent": (torch.zeros(1), {}),
        "candidate_embeddings": (torch.zeros(7, config.backbone_hidden_size), {0: candidates}),
        "neighbour_matches": (torch.zeros(7, neighbour_token_count), {0: candidates}),
        "candidate_features": (torch.zeros(7, config.candidate_feature_count), {0: candidates}),
        "log_probabilities": (torch.zeros(1, 8), {1: candidates + 1}),
        "position_features": (torch.zeros(1, config.position_feature_count), {}),
    }
    gate_inputs = {name: decoder_inputs[name] for name in ("candidate_features", "log_probabilities")}
    neighbours = torch.zeros(config.neighbour_count, config.neighbour_length, config.backbone_hidden_size)
    metadata = {feature_schema.METADATA_KEY: json.dumps(feature_schema.SCHEMA)}
    write_onnx(NeighbourEncoder(layers), {"embeddings": (neighbours, {})}, directory / "neighbour_encoder.onnx")
    write_onnx(SinglePositionDecoder(layers), decoder_inputs, directory / "decoder.onnx", metadata)
    write_onnx(SinglePositionSuffixGate(layers), gate_inputs, directory / "suffix_gate.onnx", metadata)
    save_file(layers.state_dict(), directory / LAYERS_WEIGHTS_FILE, {"config": json.dumps(asdict(config))})


def load_layers(directory: Path) -> Layers:
    with safe_open(directory / LAYERS_WEIGHTS_FILE, "pt") as file:
        layers = Layers(RetrocodeConfig(**json.loads(file.metadata()["config"])))
    layers.load_state_dict(load_file(directory / LAYERS_WEIGHTS_FILE))
    return layers.eval()


def export_expert(expert: Expert, directory: Path) -> None:
    labels, nodes, edges = (torch.export.Dim(name, min=1) for name in ("labels", "nodes", "edges"))
    graph_inputs: InputSpecs = {
        "texts": (torch.zeros(5, SENTENCE_EMBEDDING_SIZE), {0: labels}),
        "nodes": (torch.zeros(7, 2, dtype=torch.long), {0: nodes}),
        "edges": (torch.zeros(9, 3, dtype=torch.long), {0: edges}),
    }
    intent_inputs: InputSpecs = {"keys": (torch.zeros(1, SENTENCE_EMBEDDING_SIZE), {})}
    write_onnx(SingleGraphExpert(expert), graph_inputs, directory / "expert.onnx")
    write_onnx(expert.intent_proj, intent_inputs, directory / "expert_intent.onnx")
    save_file(expert.state_dict(), directory / EXPERT_WEIGHTS_FILE)


def load_expert(directory: Path) -> Expert:
    expert = Expert()
    expert.load_state_dict(load_file(directory / EXPERT_WEIGHTS_FILE))
    return expert.eval()


def write_onnx(module: nn.Module, inputs: InputSpecs, path: Path, metadata: dict[str, str] | None = None) -> None:
    examples, dynamic_shapes = zip(*inputs.values(), strict=True)
    program = torch.onnx.export(
        module.eval(),
        examples,
        input_names=list(inputs),
        dynamic_shapes=dynamic_shapes,
        opset_version=21,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter attaches stack traces, which contain local paths.
    for element in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del element.metadata_props[:]
    onnx.helper.set_model_props(model, metadata or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
