"""Runs g++, and keeps what it builds in the user's cache folder under a hash of all that went into it."""

import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tiling.core.errors import TilingError, show
from tiling.simulator.cpp.diagnostics import compile_error
from tiling.simulator.cpp.tables import tables_header

INCLUDE_DIR = Path(__file__).parent / "include"
COMPILE_SECONDS = 600
_COMMON = ("-std=c++17", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-pipe")
# An entry called exp or div must not be taken for the C library's.
_OWN_NAMES = ("-fvisibility=hidden", "-fno-builtin")
# Narrowing in braces is an error to the vendor's compiler, which is built on clang.
_KERNEL = ("-O0", "-fPIC", "-shared", "-fno-exceptions", "-Werror=narrowing", *_OWN_NAMES)
_RUNNER = ("-O1", "-fno-exceptions", "-rdynamic")


def _compiler() -> str:
    name = os.environ.get("CXX") or "g++"
    if path := shutil.which(name):
        return path
    reason = f'engine "cpp" needs g++ 11 or later, and {show(name)} is not on the PATH'
    raise TilingError("engine", f"{reason}; install it (apt install g++), or name it in CXX")


def _invoke(arguments: Sequence[str], folder: Path) -> subprocess.CompletedProcess[bytes]:
    command = [_compiler(), *_COMMON, "-I", str(INCLUDE_DIR), *arguments]
    # `compile_error` reads the C locale's wording. A process group lets the driver's children be ended too.
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=COMPILE_SECONDS)
        except subprocess.TimeoutExpired:
            raise TilingError("source", f"g++ was stopped after {COMPILE_SECONDS} s") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def preprocess(arguments: Sequence[str], folder: Path) -> tuple[bytes, TilingError | None]:
    """The text as far as the preprocessor came, and the error that it met, if any."""
    done = _invoke(["-E", *arguments], folder)
    return done.stdout, compile_error(done.stderr.decode(errors="replace")) if done.returncode else None


def _built(suffix: str, content: bytes, arguments: Sequence[str], folder: Path) -> Path:
    """The cached result of these arguments, which must depend on nothing but `content`."""
    compiler = Path(_compiler()).resolve()
    identity = repr((str(compiler), compiler.stat().st_mtime_ns, _COMMON, arguments)).encode()
    home = (
        Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute() / "ascend-tiling"
    )
    path = home / (hashlib.sha256(identity + content).hexdigest()[:32] + suffix)
    try:
        if not path.exists():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A build appears by renaming, whole or not at all, so processes can share the folder.
            with tempfile.TemporaryDirectory(dir=home) as private:
                done = _invoke([*arguments, "-o", f"{private}/result"], folder)
                if done.returncode:
                    raise compile_error(done.stderr.decode(errors="replace"))
                os.replace(f"{private}/result", path)
    except OSError as error:
        reason = f"cannot keep builds in {home}: {error.strerror}"
        raise TilingError("engine", f"{reason}; set XDG_CACHE_HOME to a folder that you can write") from None
    return path


def shared_library(preprocessed: bytes, folder: Path) -> Path:
    name = f"{hashlib.sha256(preprocessed).hexdigest()}.ii"
    (folder / name).write_bytes(preprocessed)
    return _built(".so", preprocessed, [*_KERNEL, name], folder)


@cache
def _runtime() -> tuple[str, bytes]:
    """The generated tables, and all the text that the runner is made of."""
    tables = tables_header()
    return tables, tables.encode() + b"".join(path.read_bytes() for path in sorted(INCLUDE_DIR.rglob("*.h")))


def runner(folder: Path) -> Path:
    """The program that holds the runtime. It is built once, and serves every kernel and chip."""
    tables, content = _runtime()
    (folder / "standin_tables.h").write_text(tables)
    (folder / "runner.cpp").write_text('#include "standin/runtime.h"\n')
    return _built(".runner", content, [*_RUNNER, "-I", ".", "runner.cpp", "-ldl"], folder)
