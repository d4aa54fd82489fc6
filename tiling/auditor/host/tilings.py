"""An operator's host code, ready to be called, and the three things that it can answer."""

import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from platform_profiles import Platform
from tiling.auditor import calls
from tiling.auditor.calls import Call, Groups
from tiling.auditor.definition import AttrValue, Json, Signature, read_definition
from tiling.auditor.folder import Folder, same_name
from tiling.auditor.host.building import build_host
from tiling.auditor.host.debug_info import DebugInfo, Layout
from tiling.auditor.host.server import Server
from tiling.codegen.names import vendor_type
from tiling.core import limits
from tiling.core.errors import TilingError, Unsupported, nearest, show
from tiling.core.findings import Finding
from tiling.core.shapes import TensorSpec

_CAUSES: dict[int, str] = {
    signal.SIGFPE: "divides by zero",
    signal.SIGSEGV: "uses a bad pointer",
    signal.SIGABRT: "aborts",
    signal.SIGPROF: "does not return within 2 s",
    0: "ends the process",
}


@dataclass(frozen=True)
class HostTiling:
    """What the folder's tiling function returned. `outputs` has each tensor of a list by itself."""

    block_dim: int
    tiling_key: int
    tiling_data: bytes = field(repr=False)
    workspace_size: int
    outputs: list[TensorSpec]
    layout: Layout | None = field(repr=False, compare=False)
    call: Call = field(repr=False, compare=False)
    clears_outputs: bool = field(repr=False)  # the host asks for that with SetNeedAtomic
    read_past_rank: bool = field(repr=False)
    shapes_inferred: bool = field(repr=False)  # all of them, by the folder's own code

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The struct's members by name. There are none if the host wrote bare bytes."""
        if self.layout is None or not self.layout.names:
            return {}
        data = self.tiling_data.ljust(self.layout.itemsize, b"\0")
        return dict(_plain(np.frombuffer(data, self.layout, 1)[0]))

    def launch_figures(self) -> tuple[object, ...]:
        """All that the kernel can tell of this tiling."""
        return self.block_dim, self.tiling_key, self.tiling_data, [spec.nbytes for spec in self.outputs]

    def to_dict(self) -> dict[str, Any]:
        return {
            "block_dim": self.block_dim,
            "tiling_key": self.tiling_key,
            "tiling_data": self.tiling_data.hex(),
            "fields": self.fields,
            "workspace_size": self.workspace_size,
            "outputs": [spec.to_dict() for spec in self.outputs],
        }


@dataclass(frozen=True)
class Refusal:
    reason: str


@dataclass(frozen=True)
class Crash:
    finding: Finding
    hung: bool
    read_past_rank: bool


Answer = HostTiling | Refusal | Crash


class Host:
    def __init__(
        self,
        folder: Folder,
        platform: Platform,
        name: str | None,
        include_dirs: Sequence[Path],
        defines: Mapping[str, str],
    ) -> None:
        built = build_host(folder, platform, include_dirs, defines)
        self.library, self._left_out = built.library, built.errors
        self._server = Server(built, platform)
        self._debug = DebugInfo(built.library)
        self._chosen: dict[str, Signature] = {}
        self._lengths: dict[str, int] = {}
        contents = self._server.contents
        if "unloadable" in contents:
            raise self._lacking(contents["unloadable"].partition(": ")[2])
        record = _choose(folder, contents["operators"], name)
        self.file: str = record["file"]
        self.definition = read_definition(record, platform)
        self._structs: dict[str, int] = contents["structs"]
        if not record["has_tiling"]:
            chips = ", ".join(self.definition.chips) or "no chip"
            reason = f"{record['name']} registers no tiling function for {platform.name}"
            advice = f"check the name in IMPL_OP_OPTILING, or the `platform`: it is defined for {chips}"
            raise self._lacking(f"{reason}; {advice}")
        if not self.definition.signatures:
            kinds = ", ".join(self.definition.unserved)
            raise Unsupported("folder", f"every signature has a dtype or format that cannot be run: {kinds}")

    def call(self, inputs: Groups, attrs: dict[str, AttrValue], outputs: Groups | None = None) -> Call:
        if outputs is not None:
            return Call(
                calls.signatures_for(self.definition, inputs, outputs)[0], inputs, outputs, attrs, False
            )
        key = repr(([[tensor.spec.dtype for tensor in group] for group in inputs], attrs))
        if key not in self._chosen:
            self._chosen[key] = self._signature(inputs, attrs)
        return self._call(self._chosen[key], inputs, attrs)

    def answers(self, batch: Sequence[Call]) -> list[Answer]:
        replies = self._server.ask(self.definition, batch)
        return [self._answer(call, reply) for call, reply in zip(batch, replies, strict=True)]

    def registered_structs(self) -> dict[int | None, Layout]:
        """Those that the vendor's build declares for the kernel, by key. None stands for any other key."""
        found = {}
        for name, address in self._structs.items():
            match = re.fullmatch(rf"{re.escape(self.definition.name)}(?:_(\d+))?", name)
            if match and (layout := self._debug.layout(address)) is not None:
                found[int(match[1]) if match[1] else None] = layout
        return found

    def _call(self, signature: Signature, inputs: Groups, attrs: dict[str, AttrValue]) -> Call:
        outputs = calls.assumed_outputs(self.definition, signature, inputs, attrs)
        call = Call(signature, inputs, outputs, attrs, self.definition.infers_shapes)
        if [each.is_list for each in self.definition.outputs] == [True] and len(outputs[0]) == 1:
            return call._replace(outputs=(outputs[0] * self._list_length(call),))
        return call

    def _list_length(self, call: Call) -> int:
        """Of a list of outputs whose length is compiled in: as many as the folder gives a dtype."""
        if (key := repr((call.signature, call.attrs))) not in self._lengths:
            long = call._replace(outputs=(call.outputs[0] * (limits.TENSORS + 1),))
            [reply] = self._server.ask(self.definition, [long], "dtypes")
            typed = reply.get("inferred", 0)
            self._lengths[key] = typed if 0 < typed <= limits.TENSORS else 1
        return self._lengths[key]

    def _signature(self, inputs: Groups, attrs: dict[str, AttrValue]) -> Signature:
        """Where the inputs leave the outputs' dtypes open, the folder's own inference decides."""
        candidates = calls.signatures_for(self.definition, inputs)
        if len({each.dtypes[len(inputs) :] for each in candidates}) > 1:
            batch = [self._call(each, inputs, attrs) for each in candidates]
            for call, reply in zip(batch, self._server.ask(self.definition, batch, "dtypes"), strict=True):
                if reply.get("dtypes") == [vendor_type(t.spec.dtype) for each in call.outputs for t in each]:
                    return call.signature
        return candidates[0]

    def _answer(self, call: Call, reply: Json) -> Answer:
        if "data" in reply:
            return self._tiling(call, reply)
        if reply.get("skipped"):
            return Refusal("it was not asked, since an earlier call did not return")
        stage = "the tiling function" if reply["in_tiling"] else "shape inference"
        if reply.get("lacked_values"):
            return Refusal(f"{stage} reads the values of an input, so give that input as an array")
        if "refused" in reply:
            said = reply["refused"].strip().splitlines()
            return Refusal(f"{stage} fails" + (f" ({said[-1].strip():.300})" if said else ""))
        if symbol := re.search("undefined symbol: .*", reply["crashed"]):
            raise self._lacking(symbol[0])
        number = reply["signal"]
        text = f"{stage} {_CAUSES.get(number) or f'crashes ({signal.strsignal(number)})'}"
        if number == signal.SIGABRT and reply["crashed"].strip():
            text += "\n" + " ".join(reply["crashed"].split())[-300:]
        file, line = self._debug.source_line(reply["frames"]) or (None, None)
        finding = Finding("raised", "error", text, file=file, line=line)
        return Crash(finding, number == signal.SIGPROF, reply["past_rank"])

    def _tiling(self, call: Call, reply: Json) -> Answer:
        if any(size < 0 for shape in reply["shapes"] for size in shape):
            return Refusal("shape inference leaves the size of an output unknown")
        dtypes = [tensor.spec.dtype for group in call.outputs for tensor in group]
        name, key = self.definition.name, reply["key"]
        address = reply["struct"] or self._structs.get(f"{name}_{key}") or self._structs.get(name)
        return HostTiling(
            reply["block_dim"],
            key,
            bytes.fromhex(reply["data"]),
            reply["workspace"],
            [TensorSpec(tuple(shape), dtype) for shape, dtype in zip(reply["shapes"], dtypes, strict=True)],
            self._debug.layout(address) if address else None,
            call,
            reply["clears"],
            reply.get("past_rank", False),
            reply["inferred"] == len(dtypes),
        )

    def _lacking(self, what: str) -> TilingError:
        """A source that did not compile is the likely cause."""
        if self._left_out:
            return self._left_out[0]
        return TilingError("folder", f"the host code is incomplete: {what}")


def _choose(folder: Folder, records: list[Json], name: str | None) -> Json:
    own = {each["name"]: each for each in records if Path(each["file"]).is_relative_to(folder.path)}
    if not own:
        raise TilingError("folder", f"no source in {folder.path / 'op_host'} defines an operator with OP_ADD")
    if name is None and len(own) == 1:
        return next(iter(own.values()))
    for each in own:
        if same_name(each, str(name or folder.path.name)):
            return own[each]
    if name is None:
        raise TilingError("name", f"the folder defines {len(own)} operators; name one of {', '.join(own)}")
    raise TilingError("name", f"the folder defines no operator {show(name)}; {nearest(str(name), own)}")


def _plain(value: Any) -> Any:
    if value.dtype.names is None:
        return value.tolist()
    if value.ndim:
        return [_plain(item) for item in value]
    return {name: _plain(value[name]) for name in value.dtype.names}
