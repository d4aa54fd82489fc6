"""The primitives of a function's meaning, on plain numbers. With these it folds constants."""

import math
import operator
from types import SimpleNamespace

NUMBERS_ALONE = SimpleNamespace(
    abs=abs,
    ceil=math.ceil,
    cos=math.cos,
    div=operator.truediv,
    equal=operator.eq,
    erf=math.erf,
    exp=lambda x: math.exp(x) if x < 709 else math.inf,
    expm1=lambda x: math.expm1(x) if x < 709 else math.inf,
    floor=math.floor,
    log=math.log,
    log1p=math.log1p,
    max=max,
    min=min,
    pow=math.pow,
    rint=round,
    sign=lambda x: (x > 0) - (x < 0),
    sin=math.sin,
    sqrt=math.sqrt,
    tanh=math.tanh,
    where=lambda condition, yes, no: yes if condition else no,
)
