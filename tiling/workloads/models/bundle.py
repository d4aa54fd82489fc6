"""A model's kernels as bundled source, with a manifest from which a runtime can launch the whole graph."""

import json
from typing import Any

from tiling.codegen import generating as front
from tiling.codegen.manifest import MANIFEST, with_manifest
from tiling.core import limits
from tiling.core.errors import choice, whole
from tiling.workloads.models.results import Kernel, ModelPlan, View


def model_files(model: ModelPlan, target: str = "ascendc", units: int = 1) -> dict[str, str]:
    """The files of `generate`. Its manifest gains the model's names, and the steps between the kernels."""
    target, units = choice(target, "target", front.TARGETS), whole(units, "units", 1, limits.UNITS)
    files: dict[str, str] = {}
    manifest: dict[str, Any] = {"target": target, "files": [], "units": [], "kernels": []}
    if model.kernels:
        files = front.generate([kernel.plan for kernel in model.kernels], target, units)
        manifest = json.loads(files.pop(MANIFEST))
    for row, kernel in zip(manifest["kernels"], model.kernels, strict=True):
        row["nodes"] = kernel.nodes
        for side, names in (("inputs", kernel.inputs), ("outputs", kernel.outputs)):
            row[side] = [{"name": name} | spec for name, spec in zip(names, row[side], strict=True)]
    manifest |= {"dims": model.dims, "inputs": model.inputs, "outputs": model.outputs}
    manifest |= {"steps": _steps(model), "tensors": _tensors(model)}
    return with_manifest(files, manifest)


def _steps(model: ModelPlan) -> list[dict[str, Any]]:
    places = iter(range(len(model.kernels)))
    return [
        {"kind": "kernel", "index": next(places)}
        if isinstance(step, Kernel)
        else {"kind": "view" if isinstance(step, View) else "skipped"} | step.to_dict()
        for step in model.steps
    ]


def _tensors(model: ModelPlan) -> dict[str, dict[str, Any]]:
    """Those that exist at run time, and where each comes from."""
    values = model._values
    stored = {tensor.name for tensor in values.source.proto.graph.initializer}
    names = [*model.inputs, *(name for step in model.steps for name in (*step.inputs, *step.outputs))]
    sources = dict.fromkeys(model.inputs, "input")
    tensors = {}
    for name in dict.fromkeys(names + model.outputs):
        if values.is_constant(name):
            sources[name] = "initializer" if name in stored else "folded"
        source = sources.get(name, "step")
        tensors[name] = {"shape": values.shape(name), "dtype": values.dtype_name(name), "source": source}
    return tensors
