"""Compiles an operator's host sources into a library, and the server that loads it."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from platform_profiles import Platform
from tiling.auditor.folder import Folder
from tiling.auditor.host.headers import INCLUDE_DIR, write_forwarding_headers
from tiling.core.errors import TilingError, Unsupported
from tiling.simulator.cpp import compiler
from tiling.simulator.cpp.sources import scratch

_LANGUAGE = ("-std=c++17", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off")
# Debug information gives the layout of the tiling struct, and the line of a crash.
_FLAGS = (*_LANGUAGE, "-O0", "-g", "-fPIC", "-w", "-fpermissive", "-fno-working-directory")
_UNKNOWN_NAME = re.compile(
    r"'([\w:]+)' (?:was not declared|has not been declared|is not a member|does not name|in namespace)"
    r"|no member named '(\w+)'"
)
_UNSERVED = {
    r"atvoss/|\b(Elewise|Broadcast)(Base|CompileInfo)|\bEleBase|ComputeParams": (
        "is built on opbase's ATVOSS templates, whose kernels use the register API"
    ),
    "matmul_tiling|TCubeTiling|MatmulApiTiling": "tiles for the cube unit",
}


class HostLibrary(NamedTuple):
    server: Path
    library: Path
    errors: list[TilingError]  # of sources that were left out, in case that something of theirs is needed


def build_host(
    folder: Folder, platform: Platform, include_dirs: Sequence[Path], defines: Mapping[str, str]
) -> HostLibrary:
    own = folder.host_sources(platform)
    if not own:
        raise TilingError("folder", f"{folder.path / 'op_host'} has no C++ source for {platform.name}")
    units = [
        (each, path) for each in (folder, *folder.dependencies()) for path in each.host_sources(platform)
    ]
    with scratch() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        write_forwarding_headers(work / "cann")
        server = pool.submit(
            _stand_in, ".server", [*_LANGUAGE, "-O0", "-rdynamic", "runtime/main.cpp", "-ldl"], "*/*"
        )
        header = _stand_in(".h.gch", [*_FLAGS, "-x", "c++-header", "standin_host.h"], "standin/*")
        # The macros follow the precompiled header, which one with a name that it uses would rule out.
        (work / "defines.h").write_text(
            "".join(f"#undef {name}\n#define {name} {value}\n" for name, value in defines.items()), "utf-8"
        )
        common = ["-include", str(header.with_suffix("")), "-include", "defines.h"]
        jobs = [
            pool.submit(_compile, path, [*include_dirs, *owner.host_includes()], common, work)
            for owner, path in units
        ]
        objects, errors = [], []
        for (_, path), job in zip(units, jobs, strict=True):
            try:
                objects.append(str(job.result()))
            except TilingError as error:
                if path in own and (platform.arch == 3510 or not re.search("arch35|regbase", path.name)):
                    pool.shutdown(cancel_futures=True)
                    raise
                errors.append(error)
        link = ["-shared", "-Wl,-z,lazy,--allow-multiple-definition", *objects]
        return HostLibrary(server.result(), compiler.cached(".so", b"", link, work, _explain), errors)


def _stand_in(suffix: str, arguments: list[str], files: str) -> Path:
    """Builds a part of the stand-in itself, from the files that match that pattern and standin_host.h."""
    paths = [INCLUDE_DIR / "standin_host.h", *sorted(INCLUDE_DIR.glob(files))]
    return compiler.cached(suffix, b"".join(map(Path.read_bytes, paths)), arguments, INCLUDE_DIR, _explain)


def _compile(source: Path, includes: Sequence[Path], common: Sequence[str], work: Path) -> Path:
    """Preprocesses first, so that the cache knows every file that goes into the object."""
    search = [f"-I{folder}" for folder in (*includes, "cann", INCLUDE_DIR)]
    done = compiler.invoke([*_FLAGS, "-E", "-fpch-preprocess", *search, *common, "-xc++", str(source)], work)
    if done.returncode:
        raise _explain(done.stderr.decode(errors="replace"))
    name = f"{hashlib.sha256(done.stdout).hexdigest()}.ii"
    (work / name).write_bytes(done.stdout)
    return compiler.cached(".o", done.stdout, [*_FLAGS, "-c", name], work, _explain)


def _explain(output: str) -> TilingError:
    """The compiler's first error, and the way forward if that is known."""
    lines = [line[:400] for line in output.splitlines()] or ["g++ failed without a message"]
    first = next((i for i, line in enumerate(lines) if "error: " in line), 0)
    error = lines[first]
    shown = "\n".join(
        [error, *(line for line in lines[first + 1 : first + 3] if re.match(r"[\s\d]*\|", line))]
    )
    for pattern, reason in _UNSERVED.items():
        if re.search(pattern, error.partition("error: ")[2]):
            return Unsupported("folder", f"this operator {reason}, which cannot be run here\n{shown}")
    if missing := re.search(r"fatal error: (.*): No such file", error):
        reason = f"{missing[1]} is neither in the folder or its repository, nor one of the stand-in's headers"
        return TilingError("include_dirs", f"{reason}; add the folder that holds it\n{shown}")
    if unknown := _UNKNOWN_NAME.search(error):
        reason = f"neither the folder nor the stand-in for CANN declares {unknown[1] or unknown[2]}"
        advice = "declare it in a header of the folder, or give it in `defines` if it is a macro"
        return TilingError("folder", f"{reason}; {advice}\n{shown}")
    return TilingError("folder", f"the host code does not compile\n{shown}")
