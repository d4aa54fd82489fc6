"""What the tests of the C++ engine share."""

import os
import shutil

import pytest

import tiling

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="the C++ engine needs g++")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """One cache for the whole run and all of its workers, apart from the user's own."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared / "cache"))
    monkeypatch.delenv("CXX", raising=False)


def custom(elements=64, dtype="float32", **more):
    attrs = {"ub_bytes_per_element": 16, **more.pop("attrs", {})}
    return tiling.plan("custom", shape=[elements], dtype=dtype, attrs=attrs, **more)


def by_key(bodies, parameters, setup=""):
    """One kernel that runs the n-th body under tiling key n, so that many cases cost one compiler run."""
    branches = "".join(f"    if (TILING_KEY_IS({key})) {{ {body} }}\n" for key, body in enumerate(bodies))
    declared = ", ".join(f"GM_ADDR {name}" for name in parameters.split())
    head = '#include "kernel_operator_list_tensor_intf.h"\nusing namespace AscendC;\n'
    return f'{head}extern "C" __global__ __aicore__ void cases({declared}) {{\n{setup}\n{branches}}}\n'
