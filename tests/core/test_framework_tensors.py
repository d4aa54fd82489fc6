"""Arrays and torch tensors as inputs. The classes here have only what the product uses of torch's."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import tiling

X = np.linspace(-3, 3, 24, dtype=np.float32).astype(ml_dtypes.bfloat16).reshape(4, 6)


class Tensor:
    dtype = "torch.bfloat16"

    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def __array__(self, *args, **keywords):
        raise TypeError("Got unsupported ScalarType BFloat16")

    def is_contiguous(self):
        return self.array.flags.c_contiguous

    def detach(self):
        return self

    cpu = detach

    def float(self):
        return self.array.astype(np.float32)


class SymInt:
    def __index__(self):
        raise AssertionError("this fixes the size")

    def __repr__(self):
        return "s0"


@pytest.mark.parametrize("wrap", [np.asarray, Tensor])
def test_a_strided_input_gets_a_warning(wrap):
    dense, strided = wrap(X.T.copy()), wrap(X.T)
    plan = tiling.plan("add", inputs=[dense, strided])
    assert [(f.code, f.severity) for f in plan.findings] == [("ambiguous", "warning")]
    assert plan.findings[0].message.startswith("input 1 is not contiguous")
    assert plan == (plain := tiling.plan("add", inputs=[dense, dense])) == pickle.loads(pickle.dumps(plan))
    assert plain.findings == []


@pytest.mark.parametrize("shape", [(SymInt(), 8), SymInt()])
def test_a_symbolic_size_is_refused(shape):
    with pytest.raises(tiling.TilingError, match="the size s0 is symbolic"):
        tiling.plan("relu", shape, "float16")
    with pytest.raises(tiling.TilingError, match="not s0"):
        tiling.plan("topk", [64], "float16", attrs={"k": SymInt()})


def test_a_bfloat16_tensor_is_simulated():
    result = tiling.simulate(tiling.plan("neg", inputs=[Tensor(X)]), [Tensor(X)])
    np.testing.assert_array_equal(result.outputs[0], -X, strict=True)
