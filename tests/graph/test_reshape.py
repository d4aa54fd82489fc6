"""`reshape` inside an expression, judged by NumPy."""

import numpy as np
import pytest

import tiling

RNG = np.random.default_rng(0)
X, B = RNG.uniform(-2, 2, (2, 9, 24)).astype(np.float32), RNG.uniform(-2, 2, 24).astype(np.float32)
CENTRED = X - X.mean(-1, keepdims=True)


def run(expr, x=X):
    result = tiling.simulate(tiling.plan("fused", inputs=[x, B], attrs={"expr": expr}), [x, B])
    assert result.findings == []
    return result.outputs[0]


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (
            "transpose(reshape(x0 + x1, [0, 0, 3, 8]), [0, 2, 1, 3])",
            (X + B).reshape(2, 9, 3, 8).swapaxes(1, 2),
        ),
        ("reshape(x0 + x1, [-1, 24]) * x1", (X + B).reshape(18, 24) * B),
        ("-reshape(-x0, [4, 1, 108])", X.reshape(4, 1, 108)),
        ("reshape(transpose(x0, [1, 0, 2]), [9, 48])", X.swapaxes(0, 1).reshape(9, 48)),
        ("-reshape(x0[..., ::-2], [2, 9, 3, 4])", -X[..., ::-2].reshape(2, 9, 3, 4)),
        ("-reshape(concat([x0, x0], 0), [4, 3, 3, 24])", -np.concatenate([X, X]).reshape(4, 3, 3, 24)),
        ("-reshape(x0 - reduce_mean(x0, -1), [18, 3, 8])", -CENTRED.reshape(18, 3, 8)),
        ("reduce_sum(reshape(x0 * x1, [18, 3, 8]), -1)", (X * B).reshape(18, 3, 8).sum(-1, keepdims=True)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values(expr, expected):
    np.testing.assert_allclose(run(expr), expected, 1e-5, 1e-5, strict=True)


def test_a_kernel_is_not_reused_for_sizes_that_join_otherwise():
    for x in (X, X.reshape(3, 6, 24), X.reshape(6, 3, 24)):
        expected = -(x + B).reshape(6, 3, 24)
        np.testing.assert_array_equal(run("-reshape(x0 + x1, [6, 3, 24])", x), expected)


@pytest.mark.parametrize(
    ("expr", "words"),
    [
        ("-reshape(x0 + x1, [2, 216])", "not adjacent"),
        ("-reshape(concat([x0, x0], 0), [36, 24])", "a concat cuts"),
        ("-reshape(reduce_sum(x0, -1), [2, 9])", "axes of a reduction"),
        ("-reshape(softmax(x0, -1), [2, 216])", "axes of a reduction"),
    ],
)
def test_what_strides_cannot_say_is_unsupported(expr, words):
    with pytest.raises(tiling.Unsupported, match=words):
        run(expr)


@pytest.mark.parametrize("shape", [[5, -1], [-1, -1], [2, 9, 25], [0, 0, 0, 0], [-2, 216]])
def test_a_shape_that_does_not_fit(shape):
    with pytest.raises(tiling.TilingError, match=r"reshape cannot give \[2, 9, 24\] the shape"):
        run(f"reshape(x0, {shape})")
