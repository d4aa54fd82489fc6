"""Generates a project, loads it as the auditor does, and compares its host code with the planner."""

import math
import random

import tiling
from tiling.codegen.folder import write_files


def loaded(plans, folder, platform=None, **options):
    write_files(tiling.generate(plans, **options), folder)
    return tiling.load_operator(folder, platform or (plans[0] if isinstance(plans, list) else plans).platform)


def other_inputs(plan, count, seed=0, least=2):
    """Of the plan's pattern: a 1 stays 1, and sizes that were equal stay so."""
    rng, sizes = random.Random(seed), sorted({size for spec in plan.inputs for size in spec.shape} - {1})
    while count:
        top = rng.choice((3, 7, 12, 20, 40))
        drawn = {
            size: max(
                int(2 ** rng.uniform(0, top)) * rng.choice((1, 1, 2, 64)) - rng.choice((0, 0, 1)), least
            )
            for size in sizes
        }
        drawn |= {size: size for size in sizes if rng.random() < 0.15}
        shapes = [[drawn.get(size, 1) for size in spec.shape] for spec in plan.inputs]
        if all(math.prod(shape) <= 2**48 for shape in shapes):
            count -= 1
            yield [{"shape": s, "dtype": spec.dtype} for s, spec in zip(shapes, plan.inputs, strict=True)]


def replanned(plan, inputs, platform=None, **changes):
    request = request_of(plan)
    return tiling.plan(**request | {"inputs": inputs, "platform": platform or plan.platform} | changes)


def request_of(plan):
    request = plan.settings._asdict() | {"attrs": plan.to_dict()["attrs"]}
    return request | {"strategy": "exact" if plan.strategy == "tuned" else plan.strategy}


def launch(call, *arguments):
    """What a plan and a host's answer have in common; None for a refusal."""
    try:
        result = call(*arguments)
    except tiling.TilingError as error:
        if "crashes" in str(error):
            raise
        return None
    outputs = [(tuple(spec.shape), spec.dtype) for spec in result.outputs]
    return result.block_dim, result.tiling_key, result.tiling_data.hex(), result.workspace_size, outputs


def differences(operator, plan, cases):
    """Each case on which the project and the planner disagree, and how many cases the planner serves."""
    found, served = [], 0
    for inputs in cases:
        planned, generated = launch(replanned, plan, inputs, operator.platform), launch(operator.tile, inputs)
        served += planned is not None
        if planned != generated:
            found.append(([each["shape"] for each in inputs], planned, generated))
    return found, served
