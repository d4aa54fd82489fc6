"""Writes generated files into a folder, in place of those of the last run. No edit of the user's is lost."""

import errno
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from tiling.codegen.lines import MARK
from tiling.codegen.manifest import MANIFEST, digest, written_files
from tiling.core.errors import TilingError
from tiling.core.output import FilePath, write_whole

# A file's name, the name of its copy or None if it stays in place, and why it was kept.
OnKept = Callable[[str, str | None, str], None]


def check_folder(output: FilePath) -> None:
    """Refuses, before the work, a folder that can be neither written into nor made."""
    folder = Path(os.path.realpath(output))
    existing = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not existing.is_dir():
        raise _in_the_way(existing, "it is no folder")
    if not os.access(existing, os.W_OK):
        raise TilingError("output", f"cannot write {existing}: {os.strerror(errno.EACCES)}")


def write_files(files: Mapping[str, str], output: FilePath, on_kept: OnKept | None = None) -> list[str]:
    """Returns the stale files that it removed. If a file of the user's is in the way, nothing is written."""
    try:
        contents = {name: text.encode() for name, text in files.items()}
        return _write(contents, Path(os.path.realpath(output)), on_kept)
    except OSError as error:
        raise TilingError("output", f"cannot write {error.filename or output}: {error.strerror}") from None


def _write(files: Mapping[str, bytes], folder: Path, on_kept: OnKept | None) -> list[str]:
    listed = {name: known for name, known in written_files(folder).items() if _is_inside(folder, name)}
    theirs = [name for name in files if _is_own_build_file(folder / name)]
    files = {name: data for name, data in files.items() if name not in theirs}
    for name in files:
        _refuse_if_taken(folder, name, name in listed)

    # A manifest can be edited, so a file goes only if it also says itself that it is generated.
    needed = {folder / name for name in files}
    stale = [
        name
        for name in sorted(listed)
        if folder / name not in needed and _is_ours(folder / name, listed[name])
    ]
    before = {name: (folder / name).read_bytes() for name in (*files, *stale) if (folder / name).exists()}
    # An unchanged file keeps its time, so that make does not build it again.
    changed = {name: data for name, data in files.items() if before.get(name) != data}
    copies = {
        name: _copy_name(folder, name, data)
        for name, data in before.items()
        if data != files.get(name) and digest(data) != listed[name]
    }

    # The copies go first. The manifest follows, so that the next run knows all that an interrupted one wrote.
    ordered = {copy: before[name] for name, copy in copies.items()}
    ordered |= {name: changed[name] for name in sorted(changed, key=lambda name: name != MANIFEST)}
    for name in ordered:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    write_whole({str(folder / name): data for name, data in ordered.items()}, "output")
    if on_kept:
        for name in theirs:
            on_kept(name, None, "it is your own, so none was generated in its place")
        for name, copy in copies.items():
            unknown = listed[name] is None
            on_kept(name, copy, "the manifest cannot tell if it was edited" if unknown else "it was edited")
    for name in stale:
        (folder / name).unlink(missing_ok=True)
        if (parent := (folder / name).parent) != folder and not any(parent.iterdir()):
            parent.rmdir()
    return stale


def _is_own_build_file(path: Path) -> bool:
    return path.name == "CMakeLists.txt" and path.is_file() and not _is_marked(path)


def _refuse_if_taken(folder: Path, name: str, is_listed: bool) -> None:
    path = folder / name
    if not _is_inside(folder, name):
        raise _in_the_way(path, "it is a link, or behind one")
    for parent in path.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise _in_the_way(parent, "it is no folder")
    if os.path.lexists(path) and not (is_listed and path.is_file()):
        raise _in_the_way(path, f"no {MANIFEST} there says that an earlier run wrote it")


def _in_the_way(path: Path, why: str) -> TilingError:
    return TilingError("output", f"{path} is in the way, and {why}; move it, or choose another folder")


def _copy_name(folder: Path, name: str, data: bytes) -> str:
    """NAME.orig, then NAME.2.orig and so on: the first that is free, or already holds these bytes."""

    def serves(copy: str) -> bool:
        path = folder / copy
        is_plain = path.is_file() and not path.is_symlink()
        return path.read_bytes() == data if is_plain else not os.path.lexists(path)

    return next(filter(serves, (f"{name}.{nth}.orig" if nth > 1 else f"{name}.orig" for nth in count(1))))


def _is_inside(folder: Path, name: str) -> bool:
    """Whether the path stays in the folder, and passes through no link."""
    with suppress(ValueError):
        return (
            ".." not in Path(name).parts
            and not os.path.isabs(name)
            and Path(os.path.realpath(folder / name)) == folder / name
        )
    return False


def _is_ours(path: Path, written: str | None) -> bool:
    """JSON has no comment to bear the mark, so there the digest has to do."""
    return _is_marked(path) or (
        path.suffix == ".json" and path.is_file() and digest(path.read_bytes()) == written
    )


def _is_marked(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return MARK.encode() in file.readline(200)
