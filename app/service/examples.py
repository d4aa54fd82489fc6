"""Examples for OpenAPI, whose replies the engine computes at start-up."""

from collections.abc import Callable, Mapping

from app.service.bodies import Model, validated


def examples(
    model: type[Model], work: Callable[[Model], object], bodies: Mapping[str, object]
) -> dict[str, object]:
    """A route's `openapi_extra`: each named body, and what `work` answers to it."""

    def content(values: Mapping[str, object]) -> dict[str, object]:
        named = {name: {"summary": name, "value": value} for name, value in values.items()}
        return {"content": {"application/json": {"examples": named}}}

    answers = {name: work(validated(model, body)) for name, body in bodies.items()}
    return {"requestBody": content(bodies), "responses": {"200": content(answers)}}
