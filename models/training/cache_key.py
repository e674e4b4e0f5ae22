"""Names for cached intermediate results, so that a changed input invalidates them."""

import hashlib
from pathlib import Path


def compute_cache_key(*files: Path, text: str = "") -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in files) + text.encode()).hexdigest()[:12]
