"""The plans that a host function chose among."""

from tiling.core.frozen import FrozenDict
from tiling.flat.partition import Partition, Share
from tiling.ops.traced import shapes_of
from tiling.plans import Plan


def candidates(plan):
    """Each plan that fits, with the cycles that the host function gives it."""
    sizes = shapes_of(plan)
    sizes.symbol("cores", plan.settings.core_limit)
    sizes.symbol("ubBytes", plan.platform.ub_bytes)
    for variant, split, values, fits, cycles in (each[:5] for each in plan.variant.host.candidates):
        if sizes.value(fits):
            shares = (Share(*sizes.shape(share)) for share in (split.big, split.small))
            fields = {
                f.name: values[f.name] if isinstance(values[f.name], float) else sizes.value(values[f.name])
                for f in variant.program.struct.fields
            }
            partition = Partition(*sizes.shape(split[:3]), *shares)
            tensors = tuple(plan.inputs), tuple(plan.outputs)
            yield Plan(plan.settings, *tensors, variant, partition, FrozenDict(fields)), sizes.value(cycles)
