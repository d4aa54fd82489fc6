"""What an audit found, and what it did not reach."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from platform_profiles import Platform
from tiling.auditor.calls import Call, Tensor
from tiling.auditor.definition import Definition
from tiling.auditor.host.tilings import HostTiling
from tiling.core.arrays import numpy_dtype
from tiling.core.findings import Finding, all_ok
from tiling.simulator import Simulation

FORMAT_VERSION = 1


@dataclass(frozen=True)
class AuditFinding(Finding):
    """One cause, with the smallest case found. `inputs` and `attrs` can be passed to `audit` as they are."""

    inputs: list[Any] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    case: str = ""  # the inputs in words
    tiling: dict[str, Any] | None = None  # block_dim, tiling_key, fields and outputs, unless the host crashed
    command: str = ""  # runs that case again


@dataclass(frozen=True)
class AuditReport:
    operator: str
    folder: str
    platform: Platform
    auto_sync: bool
    patterns: list[str]  # the inputs' shapes
    dtypes: list[str]  # each combination of the inputs' dtypes that was run
    cases: int  # that were run
    compared: int  # of those, against the reference
    reference: str | None
    asked: int  # shapes that the host was called on
    refused: int  # of those
    keys: dict[str, list[int]]  # "reached" and "not_reached"
    unchecked: list[str]
    findings: list[AuditFinding]
    # When one case was asked for, its tiling and its run.
    tiling: HostTiling | None = field(default=None, repr=False)
    simulation: Simulation | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        return all_ok(self.findings)

    def to_dict(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name not in ("tiling", "simulation")}
        return {
            "format_version": FORMAT_VERSION,
            **plain,
            "platform": self.platform.summary(),
            **({"tiling": self.tiling.to_dict()} if self.tiling else {}),
            **({"stats": dict(self.simulation.stats)} if self.simulation else {}),
            "findings": [finding.to_dict() for finding in self.findings],
            "ok": self.ok,
        }


def inputs_of(definition: Definition, call: Call) -> list[Any]:
    """The `inputs` that give this call."""

    def described(tensor: Tensor) -> dict[str, Any]:
        if tensor.values is None:
            return tensor.spec.to_dict()
        values = np.frombuffer(tensor.values, numpy_dtype(tensor.spec.dtype))
        return tensor.spec.to_dict() | {
            "values": values.astype(float if tensor.spec.dtype.is_float else int).tolist()
        }

    return [
        list(map(described, group)) if parameter.is_list else described(group[0]) if group else None
        for parameter, group in zip(definition.inputs, call.inputs, strict=True)
    ]


def case_text(definition: Definition, call: Call) -> str:
    """Such as "x, y = float16[257]; bias = float32[1]"."""
    names: dict[str, list[str]] = {}
    for parameter, group in zip(definition.inputs, call.inputs, strict=True):
        if group:
            specs = ", ".join(str(tensor.spec) for tensor in group)
            names.setdefault(f"({specs})" if parameter.is_list else specs, []).append(parameter.name)
    return "; ".join(f"{', '.join(each)} = {specs}" for specs, each in names.items())


def command_for(folder: str, inputs: Sequence[Any], options: Sequence[str]) -> str:
    words = ["ascend-tiling", "audit", f"./{folder}" if folder.startswith("-") else folder]
    if all(each is None or (isinstance(each, dict) and "values" not in each) for each in inputs):
        for each in inputs:
            shape = each and (",".join(map(str, each["shape"])) or "[]")
            words += ["--input", f"{shape}:{each['dtype']}" if each else "none"]
    else:
        words += ["--inputs", json.dumps(inputs)]
    return shlex.join([*words, *options])
