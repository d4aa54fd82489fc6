"""Plans an operator through its host function, which is traced once for all shapes of one pattern."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from tiling.core.dtypes import DType
from tiling.core.errors import TilingError, Unsupported
from tiling.core.integers import Math, Number
from tiling.flat.partition import Partition
from tiling.graph.sizes import Dims, Sizes
from tiling.kernel.expr import SYMBOLS, Expr, minimum, var
from tiling.ops.compiled import Function
from tiling.ops.operator import Tensors
from tiling.plans import Plan, Settings, Variant

# What a host function learns from the platform.
CORES, UB_BYTES, CUBE_CORES = var("cores"), var("ubBytes"), var("cubeCores")
TRACES = 8  # for one pattern. They differ in what they assume of derived sizes, such as a slice's length.


class Candidate(NamedTuple):
    """A kernel, and its tiling as expressions over the sizes."""

    variant: Variant
    split: Partition
    values: dict[str, Number]
    fits: Number = True
    cycles: Number = 0  # of those that fit, the first with the fewest is taken


class Derivation(NamedTuple):
    """C++ for the fields that follow from attributes by float arithmetic, which a host function lacks.

    It sees each attribute as a double of that name.
    """

    lines: Sequence[str]
    is_valid: str
    fields: Mapping[str, str]


class Host:
    """A host function, as its operator writes it.

    It asks `sizes` for the inputs' shapes and for every decision that depends on them. The rest is
    arithmetic over `math`, which becomes Python for `plan` and C++ for a generated project.
    """

    def __init__(self, settings: Settings, inputs: Tensors) -> None:
        self.settings, self.dtypes = settings, [tensor.dtype for tensor in inputs]
        self.sizes = Sizes([tensor.shape for tensor in inputs])
        self.sizes.symbol(CORES.args[0], settings.core_limit)
        self.sizes.symbol(UB_BYTES.args[0], settings.platform.ub_bytes)
        self.sizes.symbol(CUBE_CORES.args[0], settings.platform.cube_cores or 0)
        self.outputs: list[tuple[Dims, DType]] = []
        self.candidates: list[Candidate] = []
        # The rest is for a generated project.
        self.names: dict[Expr, str] = {}  # for the variables of the C++ function
        self.input_names: Sequence[str] = ()  # if they are not those of the program's tensors
        # What may change from call to call, with its planned value. A field of the same name takes it.
        self.attributes: dict[str, int | float] = {}
        self.derivation: Derivation | None = None
        self._first: dict[Expr, Expr] = {}
        self.math = Math(SYMBOLS.minimum, SYMBOLS.maximum, SYMBOLS.select, self._named)

    def _named(self, name: str, value: Number) -> Number:
        """Of equal expressions it returns the first, so that comparing those built on it is quick."""
        if not isinstance(value, Expr):
            return value
        self.names.setdefault(value, name)
        return self._first.setdefault(value, value)

    def costs(self) -> list[Number]:
        """Those of the candidates, and more than any for one that does not fit."""
        return [self.math.select(each.fits, each.cycles, 2**63 - 1) for each in self.candidates]

    def compiled(self) -> Callable[..., Plan | None]:
        """From the settings, the inputs and the cores to the plan. None if it assumed what does not hold."""
        function = Function("settings, inputs, cores")
        function.line(f"{UB_BYTES.args[0]} = {self.settings.platform.ub_bytes}")
        function.line(f"{CUBE_CORES.args[0]} = {self.settings.platform.cube_cores}")
        for i, dims in enumerate(self.sizes.inputs):
            if any(isinstance(size, Expr) for size in dims):
                names = (function.name(size) if isinstance(size, Expr) else "_" for size in dims)
                function.line(f"{', '.join(names)}, = inputs[{i}][0]")
        for condition in (*self.sizes.required, *self.sizes.preferred):
            function.line(f"if not {function.name(condition)}: return None")
        shapes, dtypes = zip(*self.outputs, strict=True)
        function.line(f"outputs = {function.tensors(list(map(function.name, shapes)), dtypes)}")
        costs = self.costs() if len(self.candidates) > 1 else [0]
        least = function.name(reduce(minimum, costs))
        for candidate, cost in zip(self.candidates, costs, strict=True):
            with function.when(f"{function.name(cost)} == {least} and {function.name(candidate.fits)}"):
                function.return_plan("settings, inputs, outputs", *candidate[:3])
        return function.compiled()


def too_small(settings: Settings) -> TilingError:
    size = settings.platform.ub_bytes
    return Unsupported("platform", f"a UB of {size:,} B is too small for one tile of {settings.op}")


@lru_cache(maxsize=256)
def _traces(settings: tuple[object, ...], pattern: tuple[object, ...]) -> list[Callable[..., Plan | None]]:
    return []


def traced(write: Callable[[Host], None]) -> Callable[[Settings, Tensors], Plan]:
    """An operator's `plan`, from the function that gives its host the outputs and the candidates."""

    def plan(settings: Settings, inputs: Tensors) -> Plan:
        op, attrs, platform, _, _, tile, buffering = settings
        # A constant of -0.0 equals one of 0.0, but not as text.
        pattern = [(dtype, *[size == 1 for size in shape]) for shape, dtype in inputs] or [(repr(attrs),)]
        traces, cores = _traces((op, attrs, platform, tile, buffering), tuple(pattern)), settings.core_limit
        for trace in traces:
            if found := trace(settings, inputs, cores):
                return found
        host = Host(settings._replace(cores=None), inputs)
        write(host)
        for candidate in host.candidates:
            candidate.variant.host = host
        trace = host.compiled()
        if not (found := trace(settings, inputs, cores)):
            raise too_small(settings)
        traces[:] = trace, *traces[: TRACES - 1]
        return found

    return plan


def shapes_of(plan: Plan) -> Sizes:
    """What a host function's symbols stand for in a plan."""
    return Sizes([tensor.shape for tensor in plan.inputs])
