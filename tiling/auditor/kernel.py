"""Builds an operator's kernel as CANN would, for each signature and key, and launches it on a tiling."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from platform_profiles import Platform
from tiling.auditor.calls import Array
from tiling.auditor.definition import Definition, Parameter, Signature
from tiling.auditor.folder import Folder
from tiling.auditor.host.debug_info import Layout, struct_name
from tiling.auditor.host.tilings import Host, HostTiling
from tiling.core.arrays import array_shape, numpy_dtype
from tiling.core.dtypes import dtype_of
from tiling.core.errors import TilingError
from tiling.core.shapes import TensorSpec
from tiling.simulator import CompiledKernel, InOut, Output, Simulation, Workspace

# For each output whose shape the kernel computes, it reports a rank and up to eight sizes.
_SHAPE_WORDS = 9
_LIBRARY_STRUCTS = ("SoftMaxTiling",)  # which kernel_operator.h declares
# Under these macros, kernels have other entries for their unit tests, and even leave out SyncAll.
_FOR_THE_DEVICE = "#undef __CCE_KT_TEST__\n#undef ASCENDC_CPU_DEBUG\n"

# The arrays of each input parameter. Specs in their place run the kernel on addresses alone.
Values = Sequence[Sequence[Array | TensorSpec]]


class Kernel:
    def __init__(
        self,
        folder: Folder,
        host: Host,
        platform: Platform,
        include_dirs: Sequence[Path],
        defines: Mapping[str, Any],
    ) -> None:
        self._folder, self._host, self._platform = folder, host, platform
        self._include_dirs, self._defines = include_dirs, defines
        self._compiled: dict[tuple[Signature, str], CompiledKernel] = {}
        self._built: dict[tuple[Signature, int], CompiledKernel | TilingError] = {}

    @cached_property
    def source(self) -> Path:
        definition = self._host.definition
        return self._folder.kernel_source(definition.name, definition.kernel_file, self._platform)

    def keys(self) -> set[int]:
        """Those that the builds so far have a branch for."""
        return {key for kernel in self._compiled.values() for key in kernel.keys}

    def build(self, tiling: HostTiling) -> CompiledKernel:
        """The kernel for this tiling's dtypes and key. A failure is remembered too."""
        identity = tiling.call.signature, tiling.tiling_key
        if identity not in self._built:
            try:
                self._built[identity] = self._build(tiling)
            except TilingError as error:
                self._built[identity] = error
        if isinstance(built := self._built[identity], TilingError):
            raise built
        return built

    def launch(
        self,
        tiling: HostTiling,
        values: Values,
        auto_sync: bool,
        time_limit: float,
        expected: Sequence[Any] | None = None,
    ) -> Simulation:
        """The result's outputs, and `expected`, are in the order of the definition's outputs."""
        kernel = self.build(tiling)
        arguments, results = _arguments(self._host.definition, tiling, values, len(kernel.parameters))
        # The engine lists them as the entry's parameters first name them, so in-place ones come early.
        flat = (item for each in arguments for item in (each if isinstance(each, list) else [each]))
        written = list(dict.fromkeys(item for item in flat if isinstance(item, Output | InOut)))
        results += [item for item in written if item not in results]
        if isinstance(expected, list | tuple) and len(expected) == len(results):
            expected = [expected[results.index(item)] for item in written]
        run = kernel.run(arguments, tiling.block_dim, tiling.tiling_key, auto_sync, expected, time_limit)
        return replace(run, outputs=[run.outputs[written.index(item)] for item in results if run.outputs])

    def _build(self, tiling: HostTiling) -> CompiledKernel:
        specs = [[tensor.spec for tensor in group] for group in tiling.call.inputs]
        kernel = self._compile(tiling.call.signature, _prelude(self._structs, tiling.tiling_key))
        arguments, _ = _arguments(self._host.definition, tiling, specs, len(kernel.parameters))
        kernel.run(arguments, 0, tiling.tiling_key)  # with no blocks, this only builds
        return kernel

    def _compile(self, signature: Signature, prelude: str) -> CompiledKernel:
        if (signature, prelude) not in self._compiled:
            definition = self._host.definition
            macros = self._folder.kernel_macros(definition.name, self._platform)
            for each, dtype, layout in zip(
                (*definition.inputs, *definition.outputs), *signature, strict=True
            ):
                name = each.name.upper()
                macros |= {f"DTYPE_{name}": str(dtype), f"FORMAT_{name}": f"FORMAT_{layout}"}
            options = {**macros, **self._defines}, self._includes, _FOR_THE_DEVICE + prelude
            try:
                kernel = CompiledKernel(self.source, self._platform, None, *options)
            except TilingError as error:
                if error.argument != "entry":
                    raise
                kernel = CompiledKernel(self.source, self._platform, definition.kernel_entry, *options)
            self._compiled[signature, prelude] = kernel
        return self._compiled[signature, prelude]

    @cached_property
    def _structs(self) -> dict[int | None, Layout]:
        return self._host.registered_structs()

    @cached_property
    def _includes(self) -> list[Path]:
        """The last two lie among links to other operators' kernels, so that ../NAME/ finds those.

        The links are kept beside the host's build, since a path that changed would defeat the cache.
        """
        installed = self._host.library.with_suffix(".kernels")
        (inner := installed / "-" / "-").mkdir(parents=True, exist_ok=True)
        for name, kernels in self._folder.installed_kernels().items():
            with suppress(FileExistsError):
                (installed / name).symlink_to(kernels)
        own, root = self._folder.path, self._folder.repository
        common = [*root.glob("common/inc*"), *root.glob("common/inc*/op_kernel")] if root else []
        near = [own / "op_kernel", self.source.parent, own / "op_host", own, *common]
        return [*self._include_dirs, *filter(Path.is_dir, near), inner.parent, inner]


def _arguments(
    definition: Definition, tiling: HostTiling, values: Values, count: int
) -> tuple[list[Any], list[Output | InOut]]:
    """What an entry with `count` parameters gets, and the outputs among that.

    An output that has an input's name is that tensor, which the entry may or may not take a second time.
    An operator without outputs writes its first input.
    """
    inputs: dict[str, list[Any]] = {
        parameter.name: list(group) for parameter, group in zip(definition.inputs, values, strict=True)
    }
    has_data = not any(isinstance(value, TensorSpec) for group in values for value in group)
    for name in {*inputs} & {each.name for each in definition.outputs or definition.inputs[:1]}:
        inputs[name] = list(map(InOut, inputs[name]))
    specs, outputs = iter(tiling.outputs), []
    for parameter, group in zip(definition.outputs, tiling.call.outputs, strict=True):
        own = [_output(parameter, next(specs), tiling, has_data) for _ in group]
        outputs.append((parameter, inputs.get(parameter.name, own)))
    results = [item for _, group in outputs for item in group]

    if count < len(inputs) + len(outputs) + 2:
        outputs = [(parameter, group) for parameter, group in outputs if parameter.name not in inputs]
    groups = [*zip(definition.inputs, inputs.values(), strict=True), *outputs]
    arguments = [group if parameter.is_list else next(iter(group), None) for parameter, group in groups]
    computed = sum(parameter.computed_shape for parameter in definition.outputs)
    if computed and count > len(arguments) + 2:
        arguments.append(Output([computed * _SHAPE_WORDS], "uint64", partial=True))
    return [*arguments, Workspace(tiling.workspace_size), tiling.tiling_data], results


def _output(parameter: Parameter, spec: TensorSpec, tiling: HostTiling, has_data: bool) -> Output | InOut:
    initial = 0 if parameter.initial is None and tiling.clears_outputs else parameter.initial
    if initial is not None and has_data:
        return InOut(np.full(array_shape(spec), initial, numpy_dtype(spec.dtype)))
    return Output(*spec, partial=initial is not None or parameter.computed_shape or parameter.optional)


def _prelude(structs: Mapping[int | None, Layout], key: int) -> str:
    """The plain structs that CANN's build makes of those declared with BEGIN_TILING_DATA_DEF."""
    if not structs:
        return ""
    definitions = dict(each for layout in structs.values() for each in _definitions(layout))
    default = structs.get(key, structs.get(None, next(iter(structs.values()))))
    return "".join(definitions.values()) + f"using standin_tiling_type = {struct_name(default)};\n"


def _definitions(layout: Layout) -> Iterator[tuple[str, str]]:
    members = []
    for name in layout.names or ():
        element = layout[name].base
        if element.names is None:
            ctype = dtype_of(element.name).ctype
        else:
            ctype = f"alignas(8) {struct_name(element)}"
            if struct_name(element) not in _LIBRARY_STRUCTS:
                yield from _definitions(element)
        members.append(f"    {ctype} {name}{''.join(f'[{size}]' for size in layout[name].shape)};\n")
    yield struct_name(layout), f"struct alignas(8) {struct_name(layout)} {{\n{''.join(members)}}};\n"
