"""The user's source, macros and include folders, checked and put where g++ can read them."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from tiling.codegen.names import vendor_type
from tiling.core.dtypes import DType, dtype_of
from tiling.core.errors import TilingError, mapping, show

_UNIT_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_FOLDER = "source"  # keeps the user's names apart from the engine's own files


@contextmanager
def scratch() -> Iterator[Path]:
    try:
        with TemporaryDirectory(prefix="ascend-tiling-") as folder:
            yield Path(folder)
    except OSError as error:
        raise TilingError("engine", f"cannot build and run in a temporary folder: {error}") from None


def is_path(source: Any) -> bool:
    return isinstance(source, os.PathLike) or (
        isinstance(source, str) and "\n" not in source and "__global__" not in source
    )


def users_path(path: str) -> str:
    """The name that the user knows a file by."""
    return os.path.normpath(path).removeprefix(f"{_FOLDER}/")


def place(source: Any, folder: Path) -> list[str]:
    """The translation units of a path, a text, or a mapping of relative paths to texts."""
    if isinstance(source, str) and not is_path(source):
        source = {"kernel.cpp": source}
    if isinstance(source, str | os.PathLike):
        if not os.path.isfile(source):
            raise TilingError(
                "source", f"{os.fspath(source)!r:.300} is no file; give a kernel's path or its text"
            )
        return [os.path.abspath(source)]
    if not isinstance(source, Mapping):
        raise TilingError(
            "source", f"must be a path, a kernel's text or a mapping of paths to texts, not {show(source)}"
        )

    included = set()
    for name, text in mapping(source, "source").items():
        path = PurePosixPath(name)
        if (
            path.is_absolute()
            or ".." in path.parts
            or not path.parts
            or "\0" in name
            or not isinstance(text, str)
        ):
            raise TilingError("source", f"{show(name)} must be a relative path without .., and map to text")
        (folder / _FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / _FOLDER / path).write_text(text, encoding="utf-8", errors="replace")
        for target in re.findall(r'#\s*include\s*"([^"]+)"', text):
            included |= {os.path.normpath(target), os.path.normpath(path.parent / target)}
    units = [
        f"{_FOLDER}/{name}"
        for name in sorted(source)
        if name.endswith(_UNIT_SUFFIXES) and name not in included and "op_host" not in name.split("/")
    ]
    if not units:
        raise TilingError("source", f"has no file that ends in {', '.join(_UNIT_SUFFIXES)} outside op_host/")
    return units


def include_folders(include_dirs: object) -> list[Path]:
    folders = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs or []
    if not isinstance(folders, list | tuple):
        raise TilingError("include_dirs", f"must be a list of folders, not {show(include_dirs)}")
    for folder in folders:
        if not isinstance(folder, str | os.PathLike) or not os.path.isdir(folder):
            raise TilingError("include_dirs", f"{folder!s:.300} is no folder")
    return [Path(folder).absolute() for folder in folders]


def include_flags(include_dirs: object) -> list[str]:
    return [f"-I{folder}" for folder in (*include_folders(include_dirs), _FOLDER)]


def dtype_macros(name: str, dtype: DType) -> dict[str, str]:
    """What the vendor's build defines for a tensor: DTYPE_X and ORIG_DTYPE_X."""
    return {name: dtype.ctype, f"ORIG_{name}": vendor_type(dtype)}


def checked_defines(defines: Any) -> dict[str, str]:
    """Macros as text. A DTYPE_ macro also takes any name of a dtype, such as float16."""
    macros: dict[str, str] = {}
    implied: dict[str, str] = {}
    for name, value in mapping({} if defines is None else defines, "defines").items():
        if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
            raise TilingError("defines", f"{show(name)} is no name for a macro; use letters, digits and _")
        text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        if not isinstance(value, str | int | float | None) or not text.isprintable() or text.endswith("\\"):
            raise TilingError("defines", f"{name} must be a number or one line of C++, not {show(value)}")
        macros[name] = text
        if name.startswith("DTYPE_"):
            with suppress(TilingError):  # any other type is passed on as it is
                implied |= dtype_macros(name, dtype_of(text))
                del macros[name]
    return implied | macros
