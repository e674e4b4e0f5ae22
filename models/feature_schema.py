"""The names and order of the pointer's input features. A Rust unit test generates the file from the feature structs."""

import json

from models.paths import REPOSITORY_ROOT

# The key under which `Retrocode::load` looks for the schema in the metadata of decoder.onnx.
METADATA_KEY = "feature_schema"
SCHEMA: dict[str, list[str]] = json.loads((REPOSITORY_ROOT / "src" / "model" / "feature_schema.json").read_text())
CANDIDATE_FEATURES = SCHEMA["candidate"]
POSITION_FEATURES = SCHEMA["position"]


def count_leading_features(struct_name: str) -> int:
    """Returns the number of candidate features in the struct field `struct_name`, which must be the first field."""
    offsets = [offset for offset, name in enumerate(CANDIDATE_FEATURES) if name.startswith(f"{struct_name}.")]
    if not offsets or offsets != list(range(len(offsets))):
        raise ValueError(f"the candidate features must start with `{struct_name}`, but its offsets are {offsets}")
    return len(offsets)
