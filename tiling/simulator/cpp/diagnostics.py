"""Turns the compiler's complaints into one message."""

import re

from tiling.core.errors import TilingError

_SHOWN_LINES = 12
_UNKNOWN_NAME = re.compile(
    r"'(\w+)' (?:was not declared|has not been declared|is not a member of 'AscendC|does not name a"
    r"|in namespace 'AscendC' does not name)|no arguments to '(\w+)'"
    r"|'(?:\w+ )?AscendC::.*' has no member named '(\w+)'"
)
_LISTED = "docs/cpp-engine.md lists what it has"


def compile_error(output: str) -> TilingError:
    """The first error, with the line of the user's source behind it, and what to do if that is known."""
    lines = [re.sub(r"^\./", "", line)[:300] for line in output.splitlines()]
    first = next((i for i, line in enumerate(lines) if re.search(r"\berror: ", line)), 0)
    error = lines[first] if lines else "g++ failed without a message"
    causes = [line for line in lines[:first] if line.endswith("required from here")]
    quoted = lines[first + 1 : first + 3] if ": " in error else lines[1:]
    quoted = [line for line in quoted if re.match(r"\s*\d*\s\|", line) or ": " not in error]
    shown = "\n".join([error, *quoted, *causes[-1:] * ("/standin/" in error)][:_SHOWN_LINES])

    if missing := re.search(r"fatal error: (.*): No such file", error):
        reason = f"{missing[1]} is neither beside the source nor one of the stand-in's headers"
        return TilingError("include_dirs", f"{reason}; add the folder that holds it\n{shown}")
    if unknown := _UNKNOWN_NAME.search(error):
        name = next(filter(None, unknown.groups()))
        if name.startswith("DTYPE_"):
            reason = f"{name} names no parameter of the entry, so it has no default"
            return TilingError("defines", f"{reason}; give it a type, such as {name}=half\n{shown}")
        reason = f"neither the source nor the stand-in kernel_operator.h declares {name}"
        return TilingError("source", f"{reason}; {_LISTED}\n{shown}")
    if "no matching function" in error and "/standin/" in output:
        reason = "the arguments fit no form of this call that the stand-in kernel_operator.h has"
        return TilingError("source", f"{reason}; {_LISTED}\n{shown}")
    return TilingError("source", f"it does not compile\n{shown}")
