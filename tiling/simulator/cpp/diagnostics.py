"""Turns the compiler's complaints into one message."""

import re

from tiling.core.errors import TilingError, Unsupported

_SHOWN_LINES = 12
_UNKNOWN_NAME = re.compile(
    r"'(\w+)' (?:was not declared|has not been declared|is not a member of 'AscendC|does not name a"
    r"|in namespace 'AscendC' does not name)|no arguments to '(\w+)'"
    r"|'(?:\w+ )?AscendC::.*' has no member named '(\w+)'"
)
_LISTED = "docs/cpp-engine.md lists what it has"


# The kinds of kernel that the stand-in does not run, by the names that give them away.
_OTHER_APIS = {
    "the register API": r"MicroAPI|Reg|RegTensor|MaskReg|__VEC_SCOPE__|__local_mem__|"
    r"__simd_(vf|callee)__|VF_CALL|asc_vf_call|atvoss",
    "the C API or the compiler's intrinsics": r"asc_simd|copy_(gm|ubuf)_to_\w+",
    "SIMT": r"Simt|__simt_(vf|callee)__|LAUNCH_BOUND|__launch_bounds__|threadIdx|blockIdx|dim3",
    "the cube unit": r"Mmad\w*|[mM]atmul\w*|Fixpipe\w*|LoadData\w*|Nd2NzParams|TCubeTiling|"
    r"__cube__|__c(buf|a|b|c)__|CubeFormat|(?<=')(A|B|CO?)[12](?=')",
}


def missing_header(output: str) -> str | None:
    missing = re.search(r"fatal error: ([\w./+-]+): No such file", output)
    return missing[1] if missing else None


def undefined_dtype(output: str) -> TilingError | None:
    """In an #if, an undefined macro counts as 0, which is DT_FLOAT."""
    tested = re.search(r"""([^/\n]*?:\d+):\d+: warning: ["']ORIG_(DTYPE_\w+)["'] is not defined""", output)
    if not tested:
        return None
    reason = f"{tested[1]} tests ORIG_{tested[2]}, which names no tensor among the entry's parameters"
    return TilingError("defines", f"{reason}; give it a dtype, such as {tested[2]}=float16")


def compile_error(output: str) -> TilingError:
    """The first error, with the line of the user's source behind it, and what to do if that is known."""
    lines = [re.sub(r"^\./", "", line)[:300] for line in output.splitlines()]
    first = next((i for i, line in enumerate(lines) if re.search(r"\berror: ", line)), 0)
    error = lines[first] if lines else "g++ failed without a message"
    causes = [line for line in lines[:first] if line.endswith("required from here")]
    quoted = lines[first + 1 : first + 3] if ": " in error else lines[1:]
    quoted = [line for line in quoted if re.match(r"\s*\d*\s\|", line) or ": " not in error]
    shown = "\n".join([error, *quoted, *causes[-1:] * ("/standin/" in error)][:_SHOWN_LINES])

    for kind, names in _OTHER_APIS.items():
        if used := re.search(rf"\b({names})\b", "\n".join([error.partition("error: ")[2], *quoted])):
            return Unsupported(
                "source", f"it uses {kind} ({used[0]}), which the stand-in does not run\n{shown}"
            )
    if field := re.search("static assertion failed: (the struct has no .*|a field that is .*)", error):
        return TilingError("args", field[1])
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
