"""The manifest of a generated folder. Its digests let the next run tell which files were edited."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from tiling.core.errors import TilingError

MANIFEST = "manifest.json"
GENERATOR = "ascend-tiling"
FORMAT_VERSION = 2  # version 1 has no "sha256"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def with_manifest(files: Mapping[str, str], contents: Mapping[str, object]) -> dict[str, str]:
    """The files in order, and then their manifest, which also holds `contents`."""
    ordered = dict(sorted(files.items()))
    digests = {name: digest(text.encode()) for name, text in ordered.items()}
    manifest = {"format_version": FORMAT_VERSION, "generator": GENERATOR, **contents}
    # The manifest's own digest is that of its text with this entry empty.
    own = digest(_text(manifest | {"sha256": digests | {MANIFEST: ""}}).encode())
    return ordered | {MANIFEST: _text(manifest | {"sha256": digests | {MANIFEST: own}})}


def _text(manifest: Mapping[str, object]) -> str:
    return json.dumps(manifest, indent=2) + "\n"


def written_files(folder: Path) -> dict[str, str | None]:
    """What the last run wrote, the manifest included, with each file's digest if the manifest has it."""
    path = folder / MANIFEST
    if not os.path.isfile(path):
        return {}
    try:
        manifest = json.loads(data := path.read_bytes())
        if manifest["generator"] != GENERATOR:
            return {}
        is_newer = manifest["format_version"] > FORMAT_VERSION
        names = [MANIFEST, *(name for name in manifest["files"] if isinstance(name, str))]
        digests = dict(manifest.get("sha256", {}))
        if (own := digests.get(MANIFEST)) and digest(data.replace(str(own).encode(), b"")) == own:
            digests[MANIFEST] = digest(data)
    except (ValueError, RecursionError, TypeError, KeyError):
        return {}
    if is_newer:
        version = manifest["format_version"]
        raise TilingError("output", f"{path} has format {version}; this release reads up to {FORMAT_VERSION}")
    return {name: digests.get(name) for name in (*names, *digests)}
