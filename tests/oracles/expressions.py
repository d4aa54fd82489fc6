"""Expressions by plain NumPy in float64, and random ones. It shares nothing with the package."""

import numpy as np


def _softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _reduction(function):
    return lambda x, axis: function(x, tuple(np.atleast_1d(axis)), keepdims=True)


FUNCTIONS = {
    "abs": np.abs,
    "concat": np.concatenate,
    "exp": np.exp,
    "log": np.log,
    "max": np.maximum,
    "min": np.minimum,
    "reduce_max": _reduction(np.max),
    "reduce_mean": _reduction(np.mean),
    "reduce_min": _reduction(np.min),
    "reduce_sum": _reduction(np.sum),
    "relu": lambda x: np.maximum(x, 0),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softmax": _softmax,
    "split": np.split,
    "tanh": np.tanh,
    "tile": np.tile,
    "transpose": np.transpose,
    "where": np.where,
}


def evaluate(text, arrays, args=None, params=None):
    """The outputs of one of the tests' own expressions, which are also Python."""
    wide = [x if x.dtype == bool else x.astype(np.float64) for x in arrays]
    names = FUNCTIONS | dict(zip(args or [f"x{i}" for i in range(len(wide))], wide, strict=True))
    *statements, last = text.split("; ")
    exec("\n".join(statements), scope := names | (params or {}))
    result = eval(last, scope)
    return list(result) if isinstance(result, tuple) else [result]


class RandomExpression:
    """Pointwise functions, views and reductions along one set of axes, with inputs that suit them."""

    def __init__(self, rng, sizes=(1, 2, 3, 7, 16, 33, 70, 130), most=40_000):
        self.rng, self.sizes, self.shapes = rng, sizes, []
        shape = [rng.choice(sizes) for _ in range(rng.randint(1, 4))]
        while np.prod(shape) > most:
            shape[rng.randrange(len(shape))] = rng.choice(sizes[:3])
        self.axes = rng.sample(range(len(shape)), rng.choice([0, 1, 1, 1, min(2, len(shape))]))
        outputs = [self.value(shape, 3) for _ in range(rng.choice([1, 1, 2]))]
        self.text = ", ".join(outputs)

    def input(self, shape):
        if shape not in self.shapes or self.rng.random() < 0.3:
            self.shapes.append(shape)
            return f"x{len(self.shapes) - 1}"
        return f"x{self.shapes.index(shape)}"

    def leaf(self, shape):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.15:
            perm = rng.sample(range(len(shape)), len(shape))
            return f"transpose({self.input([shape[perm.index(a)] for a in range(len(shape))])}, {perm})"
        return self.sliced(shape, self.input) if roll < 0.3 else self.input(shape)

    def sliced(self, shape, operand, axes=None):
        axis, step = self.rng.choice(axes or range(len(shape))), self.rng.choice([1, 1, 2, -1, -3, 20])
        size = shape[axis] * abs(step) + 2
        part = f"1:-1:{step}" if step > 0 else f"-2:0:{step}"
        return f"{operand([*shape[:axis], size, *shape[axis + 1 :]])}[{':, ' * axis}{part}]"

    def value(self, shape, depth):
        rng, roll = self.rng, self.rng.random()
        if depth == 0 or roll < 0.1:
            return self.leaf(shape)

        def inner(own=shape):
            return self.value(own, depth - 1)

        def broadcast():
            return inner([size if rng.random() < 0.5 else 1 for size in shape])

        axis = rng.choice(self.axes or range(len(shape)))
        if roll < 0.2:
            return f"{rng.choice(['tanh', 'abs', 'relu', 'sigmoid', '-'])}({inner()})"
        if roll < 0.5:
            operands = rng.sample([inner(), broadcast()], 2)
            return rng.choice(["({} + {})", "({} - {})", "({} * {})", "max({}, {})"]).format(*operands)
        if roll < 0.56:
            condition = self.input([size if rng.random() < 0.5 else 1 for size in shape])
            return f"where({condition} > 0, {inner()}, {broadcast()})"
        if roll < 0.64 and shape[axis] > 1:
            first = rng.randrange(1, shape[axis])
            parts = (inner([*shape[:axis], n, *shape[axis + 1 :]]) for n in (first, shape[axis] - first))
            return f"concat([{', '.join(parts)}], {axis})"
        if roll < 0.68:
            return self.sliced(shape, lambda own: f"({inner(own)})", self.axes)
        if not self.axes:
            return f"({inner()} * 0.5)"
        if roll < 0.76 and len(self.axes) == 1:
            return f"softmax({inner()}, {axis})"
        kind = rng.choice(["sum", "mean", "max", "min"])
        if all(shape[axis] == 1 for axis in self.axes):
            whole = [rng.choice(self.sizes[1:6]) if a in self.axes else n for a, n in enumerate(shape)]
            return f"reduce_{kind}({inner(whole)}, {self.axes})"
        return f"({inner()} - reduce_{kind}({inner()}, {self.axes}))"
