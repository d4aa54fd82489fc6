"""A list of plan requests, read alike by the service and the command line."""

from collections.abc import Callable
from typing import Any

from tiling import Plan, TilingError
from tiling.core.errors import show


def plans_of(requests: Any, plan: Callable[[Any], Plan], most: int = 10_000) -> list[Plan]:
    """The plans of all the requests. A refusal says which request it is about."""
    if not isinstance(requests, list) or not requests:
        raise TilingError("requests", f"must be a list of one or more plan requests, not {show(requests)}")
    if len(requests) > most:
        raise TilingError("requests", f"{len(requests):,} requests are above the limit of {most:,}")
    plans = []
    for index, item in enumerate(requests):
        try:
            plans.append(plan(item))
        except TilingError as error:
            within = "" if error.argument == "body" else f".{error.argument}"
            raise type(error)(f"requests[{index}]{within}", error.reason) from None
    return plans
