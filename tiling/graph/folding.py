"""The primitives of a function's meaning, on plain numbers. With these it folds constants."""

import math
import operator
from types import SimpleNamespace

NUMBERS_ALONE = SimpleNamespace(
    abs=abs,
    div=operator.truediv,
    equal=operator.eq,
    erf=math.erf,
    exp=lambda x: math.exp(x) if x < 709 else math.inf,
    log=math.log,
    max=max,
    min=min,
    pow=math.pow,
    sqrt=math.sqrt,
    tanh=math.tanh,
    where=lambda condition, yes, no: yes if condition else no,
)
