"""The mask and repeat form, one element at a time, as the vendor's pages describe it."""

import numpy as np

BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": np.maximum,
    "Min": np.minimum,
    "And": np.bitwise_and,
    "Or": np.bitwise_or,
}
OTHER = {
    "Abs": lambda x: abs(x),
    "Relu": lambda x: max(x, type(x)(0)),
    "Adds": lambda x, scalar: x + scalar,
    "Muls": lambda x, scalar: x * scalar,
    "Duplicate": lambda scalar: scalar,
}


def tree(fold, values):
    """A lane outside the mask is None."""
    if len(values) == 1:
        return values[0]
    a, b = tree(fold, values[: len(values) // 2]), tree(fold, values[len(values) // 2 :])
    return a if b is None else fold(a, b)


def run(ub, name, starts, scalars, mask, times, strides, block_strides):
    """Changes `ub`, an array in which the result and the sources lie at `starts`. This is Atlas A2."""
    block = 32 // ub.itemsize
    scalars = [ub.dtype.type(scalar) for scalar in scalars]

    def place(operand, repeat, lane):
        blocks = repeat * strides[operand] + lane // block * block_strides[operand]
        return starts[operand] + blocks * block + lane % block

    for r in range(times):
        before = ub.copy()
        if name == "Brcb":
            for lane in range(8 * block):
                ub[place(0, r, lane)] = before[starts[1] + 8 * r + lane // block]
        elif name == "TransDataTo5HD":
            for row in range(16):
                for column in range(block):
                    ub[place(0, r, column * block) + row] = before[place(1, r, row * block + column)]
        elif "Reduce" in name:
            lanes = [before[place(1, r, lane)] if lane < mask else None for lane in range(8 * block)]
            fold = BINARY[name[-3:].replace("Sum", "Add")]
            if name.startswith("Whole"):
                ub[starts[0] + r * strides[0]] = tree(fold, lanes)
                continue
            for i in range(-(-mask // block)):
                ub[starts[0] + 8 * r * strides[0] + i] = tree(fold, lanes[i * block : (i + 1) * block])
        else:
            for lane in range(mask):
                sources = [before[place(i, r, lane)] for i in range(1, len(starts))]
                ub[place(0, r, lane)] = (BINARY | OTHER)[name](*sources, *scalars)
