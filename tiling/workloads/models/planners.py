"""Plans and estimates for one model. Layers repeat, so each distinct request is worked out once."""

from platform_profiles import Platform
from tiling import planner
from tiling.core.errors import TilingError
from tiling.core.frozen import thaw
from tiling.cost import estimate
from tiling.plans import Plan
from tiling.workloads.models.nodes import Refusal
from tiling.workloads.models.requests import Request
from tiling.workloads.models.values import Values


class Planner:
    """Equal requests get the same `Plan` object, so its `id` stands for the request."""

    def __init__(self, values: Values, chip: Platform, cores: int | None) -> None:
        self.values, self.chip, self.cores = values, chip, cores
        self._plans: dict[str, Plan | str] = {}  # or the reason that there is none
        self._times: dict[int, float] = {}
        self._tuned: dict[int, Plan] = {}

    def plan(self, request: Request) -> Plan:
        specs = request.seen_as or list(map(self.values.spec, request.inputs))
        if (key := repr((request.op, specs, request.attrs))) not in self._plans:
            try:
                plan = planner.plan(
                    request.op, inputs=specs, attrs=request.attrs, platform=self.chip, cores=self.cores
                )
                errors = [finding.message for finding in plan.findings if finding.severity == "error"]
                self._plans[key] = errors[0].partition("\n")[0] if errors else plan
            except TilingError as error:
                self._plans[key] = str(error)
        if isinstance(found := self._plans[key], str):
            raise Refusal(found)
        return found

    def time_us(self, plan: Plan) -> float:
        if id(plan) not in self._times:
            self._times[id(plan)] = estimate(plan).time_us
        return self._times[id(plan)]

    def tuned(self, plan: Plan) -> Plan:
        if id(plan) not in self._tuned:
            self._tuned[id(plan)] = planner.plan(
                plan.op,
                inputs=plan.inputs,
                attrs=thaw(plan.attrs),
                platform=self.chip,
                cores=self.cores,
                strategy="tuned",
            )
        return self._tuned[id(plan)]
