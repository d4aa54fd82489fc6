"""Runs g++, and keeps what it builds in the user's cache folder under a hash of all that went into it."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from tiling.core.errors import TilingError, show
from tiling.simulator.cpp.diagnostics import compile_error
from tiling.simulator.cpp.tables import tables_header

INCLUDE_DIR = Path(__file__).parent / "include"
COMPILE_SECONDS = 600
# The vendor's compiler is built on clang, which finds a template by its arguments as C++20 does.
_COMMON = (
    "-std=c++20",
    "-fno-char8_t",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-exceptions",
)
# An entry called exp or div must not be taken for the C library's.
_OWN_NAMES = ("-fvisibility=hidden", "-fno-builtin")
# The runtime has hooks of its own for the sanitizers: see standin/runtime/pointers.h.
_WATCHED = (
    "-fsanitize=thread,bool",
    "--param=tsan-instrument-func-entry-exit=0",
    "--param=tsan-distinguish-volatile=1",
    "-g1",
    "-fno-working-directory",
)
# Narrowing in braces is an error to clang, while it accepts some things that g++ takes only as permissive.
_KERNEL = (
    *_COMMON,
    *_OWN_NAMES,
    *_WATCHED,
    "-O0",
    "-fPIC",
    "-fpermissive",
    "-Werror=narrowing",
    f"-I{INCLUDE_DIR}",
)
_RUNNER = (*_COMMON, "-O1", "-fno-omit-frame-pointer", "-rdynamic", f"-I{INCLUDE_DIR}", "-I.")


def _compiler() -> str:
    name = os.environ.get("CXX") or "g++"
    if path := shutil.which(name):
        return path
    reason = f'engine "cpp" needs g++ 11 or later, and {show(name)} is not on the PATH'
    raise TilingError("engine", f"{reason}; install it (apt install g++), or name it in CXX")


def invoke(arguments: Sequence[str], folder: Path) -> subprocess.CompletedProcess[bytes]:
    command = [_compiler(), "-pipe", *arguments]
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


def cached(
    suffix: str,
    content: bytes,
    arguments: Sequence[str],
    folder: Path,
    error: Callable[[str], TilingError] = compile_error,
) -> Path:
    """The cached result of these arguments, which must depend on nothing but `content`."""
    compiler = Path(_compiler()).resolve()
    identity = repr((str(compiler), compiler.stat().st_mtime_ns, arguments)).encode()
    home = (
        Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute() / "ascend-tiling"
    )
    path = home / (hashlib.sha256(identity + content).hexdigest()[:32] + suffix)
    try:
        if not path.exists():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A build appears by renaming, whole or not at all, so processes can share the folder.
            with tempfile.TemporaryDirectory(dir=home) as private:
                done = invoke([*arguments, "-o", f"{private}/result"], folder)
                if done.returncode:
                    raise error(done.stderr.decode(errors="replace"))
                os.replace(f"{private}/result", path)
    except OSError as failure:
        reason = f"cannot keep builds in {home}: {failure.strerror}"
        raise TilingError("engine", f"{reason}; set XDG_CACHE_HOME to a folder that you can write") from None
    return path


@cache
def _digest(runtime: bool) -> bytes:
    """Of the stand-in's headers, with the runtime and its tables or without."""
    paths = [path for path in sorted(INCLUDE_DIR.rglob("*.h")) if runtime or path.parent.name != "runtime"]
    tables = tables_header().encode() if runtime else b""
    return hashlib.sha256(tables + b"".join(path.read_bytes() for path in paths)).digest()


def preprocess(arch: int, arguments: Sequence[str], folder: Path) -> tuple[bytes, str, bool]:
    """The text as far as the preprocessor came, its messages, and whether it succeeded.

    The text refers to a precompiled kernel_operator.h, so it holds little but the user's own code.
    """
    flags = [*_KERNEL, f"-D__NPU_ARCH__={arch}"]
    (folder / "standin.h").write_text('#include "kernel_operator.h"\n')
    header = cached(".h.gch", _digest(False), [*flags, "-x", "c++-header", "standin.h"], folder)
    # g++ looks for the compiled header beside this one, which it reads only if a macro rules that out.
    if not (plain := header.with_suffix("")).exists():
        plain.write_text('#include "kernel_operator.h"\n')
    options = ["-E", "-fpch-preprocess", "-ftrack-macro-expansion=0", "-Wundef", "-include", str(plain)]
    done = invoke([*flags, *options, *arguments], folder)
    return done.stdout, done.stderr.decode(errors="replace"), not done.returncode


@cache
def _fills_variables(compiler: str) -> bool:
    """g++ 11 cannot, so there a read of an unset variable goes unseen."""
    return not invoke(["-ftrivial-auto-var-init=zero", "-E", "-x", "c++", os.devnull], Path()).returncode


def shared_library(preprocessed: bytes, folder: Path, zeroed: bool = False) -> Path:
    """Variables start as a pattern that the runtime knows, or with `zeroed` as 0."""
    name = f"{hashlib.sha256(preprocessed).hexdigest()}.ii"
    (folder / name).write_bytes(preprocessed)
    fill = [f"-ftrivial-auto-var-init={'zero' if zeroed else 'pattern'}"] * _fills_variables(_compiler())
    return cached(".so", preprocessed, [*_KERNEL, *fill, "-shared", "-nodefaultlibs", name, "-lgcc"], folder)


@cache
def _tables() -> str:
    return tables_header()


def runner(folder: Path) -> Path:
    """The program that holds the runtime. It is built once, and serves every kernel and chip."""
    (folder / "standin_tables.h").write_text(_tables())
    (folder / "runner.cpp").write_text('#include "standin/runtime.h"\n')
    return cached(".runner", _digest(True), [*_RUNNER, "runner.cpp", "-ldl"], folder)


def lines_of(library: Path, addresses: Sequence[int]) -> list[tuple[str, int]]:
    """The file and line of each address in a library. addr2line comes with the linker that g++ needs."""
    command = ["addr2line", "-e", str(library)]
    given = "".join(f"{address:x}\n" for address in addresses).encode()
    try:
        output = subprocess.run(command, input=given, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise TilingError("engine", f"addr2line failed ({error}); install binutils") from None
    found = [
        re.match(r"(?:.*/ascend-tiling-\w+/(?:\./)?(?=source/|standin))?(.*):(\d+)", line)
        for line in output.decode(errors="replace").splitlines()
    ]
    return [(match[1], int(match[2])) if match else ("", 0) for match in found]
