"""Every function that a graph can hold, by name."""

from tiling.graph.layers import LAYERS
from tiling.graph.lookup import LOOKUP
from tiling.graph.norms import NORMS
from tiling.graph.pointwise import POINTWISE
from tiling.graph.reductions import REDUCTIONS
from tiling.graph.repetition import REPETITIONS
from tiling.graph.reshapes import RESHAPE
from tiling.graph.scans import CUMSUM, PARTS
from tiling.graph.statistics import COMPOSED_REDUCTIONS, STATISTICS
from tiling.graph.views import SLICE, VIEWS

_OTHERS = (
    *REDUCTIONS,
    *COMPOSED_REDUCTIONS,
    *STATISTICS,
    *NORMS,
    *LAYERS,
    *VIEWS,
    SLICE,
    RESHAPE,
    LOOKUP,
    *REPETITIONS,
    CUMSUM,
    *PARTS,
)
FUNCTIONS = POINTWISE | {function.name: function for function in _OTHERS}
# Those that an expression can call by name.
CALLABLE = {name: function for name, function in FUNCTIONS.items() if function not in (SLICE, LOOKUP, *PARTS)}
