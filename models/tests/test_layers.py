"""Tests the committed RETROcode layers, on examples that `retrograph-tool` exports from this package's source."""

import copy
import json
import os

import onnx
import pytest
import torch
from safetensors.torch import load_file, save_file

from models import feature_schema
from models.data.examples import HAS_NEIGHBOURS, Batch, read_config, read_lines, write_examples
from models.paths import REPOSITORY_ROOT, TRAINED_DIRECTORY
from models.training.export import export_layers, load_layers
from models.training.layers import load_embedding_table, train_layers, validate_layers
from models.training.trainer import Trainer

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="module")
def layers():
    return load_layers(TRAINED_DIRECTORY)


@pytest.fixture(scope="module")
def embedding_table(layers):
    return load_embedding_table(layers.config.backbone_hidden_size)


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    project, threads = REPOSITORY_ROOT / "models", os.process_cpu_count()
    return write_examples(project, 2, directory / "output", directory / "states", threads=threads)


@pytest.fixture(scope="module")
def lines(layers, example_files):
    return [line for path in example_files for line in read_lines(path, layers.config.chunk_length)]


@pytest.fixture(scope="module")
def long_lines(lines):
    """Five lines with neighbours and at least three chunks, by increasing intent length. The last has an intent."""
    selected = [line for line in lines if len(line.neighbour_tokens) >= 3 and line.position_features[0, HAS_NEIGHBOURS]]
    selected.sort(key=lambda line: len(line.intent_states))
    assert len(selected) >= 5 and len(selected[-1].intent_states)
    return selected[:2] + selected[-3:]


@pytest.fixture(scope="module", params=["committed", "exported"])
def onnx_directory(request, layers, tmp_path_factory):
    if request.param == "committed":
        return TRAINED_DIRECTORY
    directory = tmp_path_factory.mktemp("exported")
    export_layers(layers, directory)
    return directory


@pytest.fixture(scope="module")
def score_line(layers, embedding_table):
    @torch.no_grad()
    def compute_log_probabilities(line):
        batch = Batch.from_lines([line], layers.config.chunk_length)
        return batch.run_model(layers.retrocode, embedding_table, torch.ones(1))

    return compute_log_probabilities


def test_examples_match_the_committed_config(layers, example_files):
    assert read_config(example_files[0]) == layers.config


def test_examples_with_another_feature_count_are_rejected(example_files, tmp_path):
    tensors = load_file(example_files[0])
    tensors["evidence"] = tensors["evidence"][..., 1:].contiguous()
    save_file(tensors, tmp_path / "examples", {"chunk": "8"})
    with pytest.raises(ValueError, match="feature_schema.json"):
        read_config(tmp_path / "examples")


@pytest.mark.parametrize("file_name", ["decoder.onnx", "suffix_gate.onnx"])
def test_onnx_metadata_contains_the_feature_schema(onnx_directory, file_name):
    metadata = {entry.key: entry.value for entry in onnx.load(onnx_directory / file_name).metadata_props}
    assert json.loads(metadata[feature_schema.METADATA_KEY]) == feature_schema.SCHEMA


def test_onnx_per_position_matches_pytorch_per_line(onnx_directory, layers, embedding_table, score_line, long_lines):
    import onnxruntime

    def run_session(name, **inputs):
        arrays = {key: value.float().numpy() for key, value in inputs.items()}
        return torch.from_numpy(sessions[name].run(None, arrays)[0])

    sessions = {path.stem: onnxruntime.InferenceSession(path) for path in onnx_directory.glob("*.onnx")}
    chunk_length = layers.config.chunk_length
    for line in long_lines:
        expected, batch = score_line(line).exp(), Batch.from_lines([line], chunk_length)
        expected_baseline = layers.suffix_gate(batch.candidate_features, batch.log_probabilities).exp().detach()
        has_intent = len(line.intent_states) > 0
        for position, count in enumerate(line.candidate_counts.tolist()):
            neighbours = line.neighbour_tokens[position // chunk_length]
            candidates, columns = line.candidate_tokens[position, :count], [*range(count), -1]
            gate_inputs = {
                "candidate_features": line.candidate_features[position, :count],
                "log_probabilities": line.log_probabilities[position, columns][None],
            }
            actual = run_session(
                "decoder",
                hidden_states=line.hidden_states[: position + 1],
                neighbour_states=run_session("neighbour_encoder", embeddings=embedding_table[neighbours]),
                use_neighbours=torch.ones(1),
                intent_states=line.intent_states if has_intent else torch.zeros(1, line.intent_states.shape[1]),
                use_intent=torch.tensor([has_intent]),
                candidate_embeddings=embedding_table[candidates],
                neighbour_matches=candidates[:, None] == neighbours.flatten(),
                position_features=line.position_features[position][None],
                **gate_inputs,
            )
            actual_baseline = run_session("suffix_gate", **gate_inputs)
            torch.testing.assert_close(actual[0], expected[position, columns], atol=1e-4, rtol=0)
            torch.testing.assert_close(actual_baseline[0], expected_baseline[position, columns], atol=1e-4, rtol=0)


def test_output_is_independent_of_the_neighbours_of_later_chunks(layers, score_line, long_lines):
    chunk_length = layers.config.chunk_length
    for line in long_lines:
        modified = copy.deepcopy(line)
        modified.neighbour_tokens[1:] = modified.neighbour_tokens[1:].flip(-1)
        before, after = score_line(line), score_line(modified)
        torch.testing.assert_close(after[:chunk_length], before[:chunk_length], atol=1e-6, rtol=0)
        assert (after[chunk_length:] - before[chunk_length:]).abs().max() > 1e-4


def test_output_is_independent_of_later_hidden_states(score_line, long_lines):
    for line in long_lines:
        modified = copy.deepcopy(line)
        modified.hidden_states[5:] *= -1
        before, after = score_line(line), score_line(modified)
        torch.testing.assert_close(after[:5], before[:5], atol=1e-6, rtol=0)
        assert (after[5:] - before[5:]).abs().max() > 1e-4


def test_output_depends_on_the_intent(score_line, long_lines):
    line = long_lines[-1]
    modified = copy.deepcopy(line)
    modified.intent_states = -line.intent_states
    assert (score_line(modified) - score_line(line)).abs().max() > 1e-4


def test_validation_reports_a_lower_loss_than_the_backbone(layers, embedding_table, lines):
    rows = [row.split(" loss ") for row in validate_layers(layers, lines, embedding_table).splitlines()]
    losses = {name.strip(): float(metrics.split(",")[0]) for name, metrics in rows}
    assert losses["RETROcode"] < losses["backbone"]


@pytest.mark.parametrize("parallel_cross_attention", [False, True])
def test_resumed_training_matches_uninterrupted_training(
    example_files, parallel_cross_attention, tmp_path, monkeypatch
):
    def train_weights(checkpoint_name):
        return train_layers(example_files[:1], [], 2, tmp_path / checkpoint_name, parallel_cross_attention).state_dict()

    def save_and_interrupt(trainer, completed_steps):
        save_checkpoint(trainer, completed_steps)
        raise KeyboardInterrupt

    save_checkpoint = Trainer.save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("models.training.trainer.CHECKPOINT_INTERVAL_SECONDS", 0)
        patch.setattr(Trainer, "save_checkpoint", save_and_interrupt)
        train_weights("resumed.ckpt")
    torch.testing.assert_close(train_weights("resumed.ckpt"), train_weights("uninterrupted.ckpt"))
