"""Builds generated bundles, and runs a plan's kernel in them by way of the manifest alone."""

import ctypes
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tiling
from tiling.core.arrays import array_shape, numpy_dtype
from tiling.simulator import cpp
from tiling.simulator.launch import Launch

STRICT = ["gcc", "-std=c99", "-Wall", "-Werror"]
OPTIMISED = ["-O2", "-fopenmp"]
SANITISED = ["-fsanitize=undefined,float-cast-overflow"]


def write(files, folder):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return json.loads(files["manifest.json"])


def compile_with(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr[:4000]) == (0, "")


class AscendC:
    def __init__(self, plans):
        files = tiling.generate(plans, units=2)
        self.plans, self.rows = plans, json.loads(files["manifest.json"])["kernels"]
        self.kernels = cpp.build(files, plans[0].platform)

    def run(self, index, inputs):
        plan, row = self.plans[index], self.rows[index]
        numbers = row["block_dim"], row["key"], bytes.fromhex(row["tiling_data"])
        tensors = inputs, plan.inputs, plan.outputs
        own_workspace = max(row["workspace_size"] - plan.platform.system_workspace_bytes, 0)
        launch = Launch(plan.platform, *numbers, plan.struct, *tensors, own_workspace, auto_sync=False)
        return self.kernels[row["kernel"]].run(launch)


class C:
    def __init__(self, plans, folder, flags):
        manifest = write(tiling.generate(plans, target="c", units=2), folder)
        self.plans, self.rows = plans, manifest["kernels"]

        def load(unit):
            compile_with(
                *STRICT, *flags, "-shared", "-fPIC", folder / unit, "-o", folder / f"{unit}.so", "-lm"
            )
            return unit, ctypes.CDLL(str(folder / f"{unit}.so"))

        with ThreadPoolExecutor() as pool:
            self.units = dict(pool.map(load, manifest["units"]))

    def run(self, index, inputs):
        """The status and the outputs. A guard behind each output shows a write past its end."""
        plan, row = self.plans[index], self.rows[index]
        outputs = [np.full(spec.nbytes + 64, 0xA5, np.uint8) for spec in plan.outputs]
        arguments = []
        for tensor in plan.variant.program.tensors:
            if arrays := {"input": inputs, "output": outputs}.get(tensor.role):
                at = [
                    array.ctypes.data for array in arrays[tensor.index : tensor.index + (tensor.parts or 1)]
                ]
                arguments.append((ctypes.c_void_p * len(at))(*at) if tensor.parts else ctypes.c_void_p(*at))
        status = self.units[row["unit"]][row["kernel"]](*arguments)
        assert all((data[-64:] == 0xA5).all() for data in outputs)
        specs = zip(outputs, plan.outputs, strict=True)
        return status, [data[:-64].view(numpy_dtype(s.dtype)).reshape(array_shape(s)) for data, s in specs]


def assert_same(actual, expected, plan):
    """Bit for bit, but for which NaN it is. Libraries differ in the last bits of exp and log."""
    calls = {getattr(statement, "name", "") for statement in plan.variant.program.statements()}
    for got, wanted, spec in zip(actual, expected, plan.outputs, strict=True):
        if not spec.dtype.is_float:
            assert got.tobytes() == wanted.tobytes(), plan
            continue
        unit = {"float16": 2**-10, "bfloat16": 2**-7}.get(spec.dtype, 2**-20)
        slack = unit * bool(calls & {"Exp", "Ln", "Rsqrt"})
        with np.errstate(invalid="ignore"):
            wide = got.astype(np.float64), wanted.astype(np.float64)
        np.testing.assert_allclose(*wide, rtol=slack, atol=slack, err_msg=repr(plan))


def with_extremes(array):
    """The same, with the special values of its type strewn in."""
    if array.size < 100 or array.dtype.kind in "bc":
        return array
    if array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        values = np.array([limits.min, limits.max, limits.max // 2, 0, 1], array.dtype)
    else:
        with np.errstate(over="ignore"):
            values = np.array([np.inf, -np.inf, np.nan, 0, -0.0, 2.5, 6e-8, 65504, -3e38, 1e-40]).astype(
                array.dtype
            )
    rng = np.random.default_rng(int(array.reshape(-1)[:8].view(np.uint8).sum()))
    flat = array.reshape(-1).copy()
    flat[: array.size // 4] = rng.choice(values, array.size // 4)
    return flat.reshape(array.shape)
