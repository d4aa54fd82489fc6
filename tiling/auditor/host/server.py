"""Talks to the process that runs an operator's host code. include/runtime/main.cpp is the other end."""

import json
import subprocess
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from platform_profiles import Platform
from tiling.auditor.calls import Call, Groups
from tiling.auditor.definition import AttrValue, Definition, Json
from tiling.auditor.host.building import HostLibrary
from tiling.codegen.names import vendor_type
from tiling.core.errors import TilingError
from tiling.simulator.cpp.sources import scratch

_ELEMENTS = {"bool": np.bool_, "int": np.int64, "float": np.float32}


class Server:
    def __init__(self, built: HostLibrary, chip: Platform) -> None:
        # In the order of `Chip` in runtime/platform.h. As in planning, `cores` also bounds the cube cores.
        figures = [chip.arch, chip.cores, chip.ub_bytes, chip.l2_bytes, chip.memory_bytes]
        figures += [chip.system_workspace_bytes, min(chip.cube_cores or chip.cores, chip.cores)]
        figures += [chip.l0a_bytes, chip.l0b_bytes, chip.l0c_bytes, chip.l1_bytes]
        command = [built.server, built.library, chip.name, chip.family, *(each or 0 for each in figures)]
        # The folder is gone once the server runs, so host code leaves no files behind.
        with scratch() as folder:
            self._process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder
            )
        weakref.finalize(self, _stop, self._process)
        self._lock, self._stopped = threading.Lock(), False
        self.contents = self._reply()

    def ask(self, definition: Definition, calls: Sequence[Call], task: str = "") -> list[Json]:
        """A batch starts from fresh global variables, and its calls then share them."""
        assert self._process.stdin
        lines = [str(len(calls)), *(" ".join(_words(definition, call, task)) for call in calls), ""]
        with self._lock:
            try:
                with suppress(BrokenPipeError):
                    self._process.stdin.write("\n".join(lines).encode())
                    self._process.stdin.flush()
                return [self._reply() for _ in calls]
            except BaseException:
                self._stopped = True  # its unread replies would be taken for those of the next batch
                self._process.kill()
                raise

    def _reply(self) -> Json:
        assert self._process.stdout
        if not self._stopped and (line := self._process.stdout.readline()):
            return dict(json.loads(line.decode(errors="replace")))
        reason = f"the process that runs the host code has ended, with status {self._process.wait()}"
        raise TilingError("folder", f"{reason}; look for a crash in the definition or in a global variable")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(BrokenPipeError), process:
        pass


def _words(definition: Definition, call: Call, task: str) -> Iterator[str]:
    yield f"{definition.name} {task or ('infer' if call.infer else 'tile')}"
    yield from _tensor_words(call.inputs, call.signature.formats)
    yield from _tensor_words(call.outputs, call.signature.formats[len(call.inputs) :])
    yield str(len(definition.attrs))
    for attr in definition.attrs:
        depth = attr.type.count("[")
        yield f"{depth} {_encoded(call.attrs[attr.name], attr.type.split('[')[-1].rstrip(']'), depth)}"


def _tensor_words(groups: Groups, formats: Sequence[str]) -> Iterator[str]:
    yield str(len(groups))
    for group, layout in zip(groups, formats, strict=False):
        yield str(len(group))
        for (shape, dtype), values in group:
            yield f"{vendor_type(dtype)} {layout} {len(shape)} {' '.join(map(str, shape))}"
            yield "-" if values is None else f"x{values.hex()}"


def _encoded(value: AttrValue, element: str, depth: int) -> str:
    if isinstance(value, str):
        return f"x{value.encode(errors='replace').hex()}"
    if isinstance(value, list) and depth == 2:
        return " ".join([str(len(value)), *(_encoded(item, element, 1) for item in value)])
    with np.errstate(over="ignore"):
        data = f"x{np.array(value, _ELEMENTS[element]).tobytes().hex()}"
    return f"{len(value)} {data}" if isinstance(value, list) else data
