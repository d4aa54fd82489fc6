"""Writes users' files whole or not at all, so that a full disk or a crash leaves the previous output."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import BinaryIO

from tiling.core.errors import TilingError

FilePath = str | os.PathLike[str]
Content = bytes | Callable[[BinaryIO], object]  # the bytes, or a function that writes them to a file


def check_outputs(paths: Iterable[FilePath], argument: str, inputs: Iterable[FilePath | None] = ()) -> None:
    """Refuses, before the work, a file that cannot be written, is named twice or is one of the `inputs`."""
    read = [path for path in inputs if path and os.path.isfile(path)]
    seen = set()
    for path in paths:
        target = os.path.realpath(path)
        folder = os.path.dirname(target)
        if os.path.isdir(target):
            raise _cannot_write(path, argument, os.strerror(errno.EISDIR))
        if _is_stream(path):
            continue
        if not os.path.isdir(folder):
            raise _cannot_write(path, argument, f"there is no folder {folder}")
        exists = os.path.exists(target)
        if exists and any(os.path.samefile(target, other) for other in read):
            raise TilingError(argument, f"{path} is the file to read, and would be overwritten; name another")
        if not os.access(folder, os.W_OK) or (exists and not os.access(target, os.W_OK)):
            raise _cannot_write(path, argument, os.strerror(errno.EACCES))
        if target in seen:
            raise TilingError(argument, f"{path} is named twice; give each output a file of its own")
        seen.add(target)


def write_whole(files: Mapping[str, Content], argument: str) -> None:
    """Writes each file under a temporary name, and only when all are complete renames them, in order."""
    staged: dict[str, str] = {}
    try:
        for path, content in files.items():
            if _is_stream(path):
                with open(path, "wb") as stream:
                    _fill(stream, content)
                continue
            folder = os.path.dirname(os.path.realpath(path))
            staged[path] = os.path.join(folder, f".ascend-tiling-{os.urandom(8).hex()}.tmp")
            with open(staged[path], "xb") as file:
                if os.path.exists(path):
                    shutil.copymode(path, staged[path])
                _fill(file, content)
                file.flush()
                os.fsync(file.fileno())
        for path, temporary in staged.items():
            os.replace(temporary, os.path.realpath(path))
    except OSError as error:
        raise _cannot_write(path, argument, error.strerror or str(error)) from None
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                os.unlink(temporary)


def _fill(file: BinaryIO, content: Content) -> None:
    if isinstance(content, bytes):
        file.write(content)
    else:
        content(file)


def _is_stream(path: FilePath) -> bool:
    """A device, a pipe or an open descriptor is written to, since it cannot be replaced."""
    is_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return is_descriptor or (os.path.exists(path) and not os.path.isfile(path))


def _cannot_write(path: FilePath, argument: str, cause: str) -> TilingError:
    return TilingError(argument, f"cannot write {path}: {cause}")
