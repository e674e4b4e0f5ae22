"""Locations in the repository."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
TRAINED_DIRECTORY = REPOSITORY_ROOT / "models" / "trained"


def create_default_work_directory() -> Path:
    directory = REPOSITORY_ROOT / "target" / "training"
    directory.mkdir(parents=True, exist_ok=True)
    # Git ignores `target`, so retrograph indexes the projects below it only if this file marks a separate project.
    (directory / ".retrograph.toml").touch()
    return directory
