"""Every function that a graph can hold, by name."""

from tiling.graph.pointwise import POINTWISE
from tiling.graph.reductions import REDUCTIONS
from tiling.graph.reshapes import RESHAPE
from tiling.graph.views import SLICE, VIEWS

FUNCTIONS = POINTWISE | {function.name: function for function in (*REDUCTIONS, *VIEWS, SLICE, RESHAPE)}
