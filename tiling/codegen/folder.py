"""Writes generated files into a folder, in place of those of the last run and of nothing else."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from platform_profiles.files import read_text
from tiling.codegen.lines import MARK
from tiling.core.errors import TilingError

MANIFEST = "manifest.json"
GENERATOR = "ascend-tiling"
_MANIFEST_CHARS = 2**30


def _is_inside(folder: Path, name: str) -> bool:
    """Whether the path stays in the folder, and passes through no link."""
    with suppress(ValueError):
        return (
            ".." not in Path(name).parts
            and not os.path.isabs(name)
            and Path(os.path.realpath(folder / name)) == folder / name
        )
    return False


def _is_marked(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return MARK.encode() in file.readline(200)


def _last_run(folder: Path) -> list[str]:
    """What the folder's manifest lists, itself included, if it is one of ours."""
    with suppress(ValueError, RecursionError, TypeError, KeyError):
        if os.path.isfile(folder / MANIFEST):
            manifest = json.loads(read_text(folder / MANIFEST, "output", _MANIFEST_CHARS))
            if manifest["generator"] == GENERATOR:
                return [MANIFEST, *(name for name in manifest["files"] if isinstance(name, str))]
    return []


def write_files(files: Mapping[str, str], output: str | os.PathLike[str]) -> list[str]:
    """Returns the stale files that it removed. If a file of the user's is in the way, nothing is written."""
    try:
        return _write(files, Path(os.path.realpath(output)))
    except OSError as error:
        raise TilingError("output", f"cannot write {error.filename or output}: {error.strerror}") from None


def _write(files: Mapping[str, str], folder: Path) -> list[str]:
    listed = {name for name in _last_run(folder) if _is_inside(folder, name)}
    for name in files:
        path = folder / name
        is_ours = os.path.isfile(path) and (name in listed or _is_marked(path))
        blocked = [each for each in path.parents if os.path.lexists(each) and not each.is_dir()]
        if blocked or not _is_inside(folder, name) or (os.path.lexists(path) and not is_ours):
            why = "no earlier run wrote it" if _is_inside(folder, name) else "it is a link, or behind one"
            reason = f"{(blocked or [path])[0]} is in the way, and {why}"
            raise TilingError("output", f"{reason}; move it, or choose another folder")

    # A manifest can be edited, so a file goes only if it also says itself that it is generated.
    kept = {folder / name for name in files}
    stale = [name for name in sorted(listed) if folder / name not in kept and _is_marked(folder / name)]
    for name in stale:
        (folder / name).unlink(missing_ok=True)
        if (parent := (folder / name).parent) != folder and not any(parent.iterdir()):
            parent.rmdir()
    # The manifest goes first, so that the next run knows all that an interrupted one wrote.
    for name in sorted(files, key=lambda name: name != MANIFEST):
        path, data = folder / name, files[name].encode()
        # An unchanged file keeps its time, so that make does not build it again.
        if not path.exists() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # it may be a hard link to another
            path.write_bytes(data)
    return stale
