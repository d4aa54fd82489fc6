"""The request bodies. Each key is a keyword of the Python function, and null means its default."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WrapValidator,
    model_validator,
)
from typing_extensions import TypedDict

import platform_profiles
from app.service.refusals import reworded
from platform_profiles.profile import MAX_CORES, MAX_UB_BYTES
from tiling.core import limits
from tiling.core.errors import TilingError, nearest, show
from tiling.core.shapes import shape_of, tensors_of
from tiling.structs.reading import pairs_of

BATCH_REQUESTS = 10_000
GENERATE_REQUESTS = 1000
SHORT_BATCH = 16
SHORT_TENSORS = 64
SHORT_ATTRIBUTE = 256  # characters of an expression, or entries of a list


def explained_by(read: Callable[[Any], object]) -> WrapValidator:
    """Where Pydantic refuses a value, the engine's reader words the refusal, as at the other doors."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            read(value)
            raise

    return WrapValidator(validate)


Size = Annotated[int, Field(ge=0, le=limits.ELEMENTS)]
Count = Annotated[int, Field(ge=1)]
Capacity = Annotated[int, Field(ge=1, le=MAX_UB_BYTES)]
Shape = Annotated[
    Annotated[list[Size], Field(max_length=limits.RANK, fail_fast=True)] | Size | str,
    Field(description='Sizes, or text such as "8,2048" or "8x2048". [] is a scalar.'),
]
Dtype = Annotated[str, Field(description='Such as "float16", "fp32" or "DT_BF16". "float" is float32.')]


class TensorRequest(TypedDict):
    shape: Shape
    dtype: Dtype


class PlatformRequest(TypedDict, total=False):
    """A chip with other figures. `name` stands for `base`, so a reply's platform can be sent back."""

    cores: Annotated[int, Field(ge=1, le=MAX_CORES)] | None
    ub_bytes: Capacity | None
    cube_cores: Annotated[int, Field(ge=1, le=MAX_CORES)] | None
    l1_bytes: Capacity | None
    l0a_bytes: Capacity | None
    l0b_bytes: Capacity | None
    l0c_bytes: Capacity | None
    bias_table_bytes: Capacity | None
    base: str | None
    name: str | None


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, value: object) -> object:
        keys = _keys(cls)
        if not isinstance(value, dict):
            reason = f"must be a JSON object, not {show(value)}; its keys: {', '.join(keys)}"
            raise TilingError("body", reason)
        for key in value:
            if key not in keys:
                # Pydantic cannot hold a message with a lone surrogate.
                name = key[:80].encode(errors="backslashreplace").decode()
                raise TilingError(name, f"unknown key {show(key)}; {nearest(key, keys)}")
        return value

    def keywords(self) -> dict[str, Any]:
        return vars(self)

    def is_long(self) -> bool:
        """Whether the work may take seconds even if the body is small."""
        return False


Model = TypeVar("Model", bound=Body)


@cache
def _keys(model: type[Body]) -> tuple[str, ...]:
    return tuple(field.alias or name for name, field in model.model_fields.items())


def validated(model: type[Model], value: object) -> Model:
    """`value` as a request of this type, or a TilingError for its first fault."""
    try:
        return model.model_validate(value)
    except ValidationError as invalid:
        fault = invalid.errors(include_url=False)[0]
    raise reworded(fault, fault["loc"])


def _is_long(request: Any) -> bool:
    """Of a plan request that may not have been validated: many tensors, or a long expression."""
    match request:
        case {"inputs": list(inputs)} if len(inputs) > SHORT_TENSORS:
            return True
        case {"attrs": {"num_outputs": int(outputs)}} if outputs > SHORT_TENSORS:
            return True
        case {"attrs": dict(attrs)}:
            return any(isinstance(v, str | list) and len(v) > SHORT_ATTRIBUTE for v in attrs.values())
    return False


Fields = Annotated[
    dict[str, Any] | str,
    explained_by(lambda value: pairs_of(value, None)),
    Field(description="An object, a log line of name=value pairs or, with `struct`, a dump of its bytes."),
]


class _OwnStruct(Body):
    struct: str | None = Field(None, description="The text of your own tiling header, up to 1 MiB.")
    struct_name: str | None = Field(None, description="Which struct, if the header has several.")
    names: Annotated[dict[str, str], Field(fail_fast=True)] | None = Field(
        None, description="Your field names, mapped to known ones."
    )


class _Tiled(_OwnStruct):
    """What a plan and a check both take."""

    shape: Annotated[Shape, explained_by(shape_of)] | None = None
    dtype: Dtype | None = None
    platform: Annotated[str | PlatformRequest, explained_by(platform_profiles.get)] | None = Field(
        platform_profiles.DEFAULT, description="A chip, a family or figures of your own. Never a path."
    )
    inputs: (
        Annotated[
            list[TensorRequest],
            Field(max_length=limits.TENSORS, fail_fast=True),
            explained_by(lambda value: tensors_of(value, "inputs")),
        ]
        | None
    ) = None
    attrs: dict[str, Any] | None = Field(None, description="The attributes that /v1/ops lists.")


class PlanRequest(_Tiled):
    """Give `shape` and `dtype` if all inputs are alike, else `inputs`."""

    op: str = Field(description="An operator of /v1/ops, by its own name, ONNX's or the vendor's.")
    strategy: str | None = Field(
        "exact", description='"exact", "tuned", or "cann" for the vendor\'s numbers.'
    )
    cores: Count | None = Field(None, description="A ceiling on the cores used.")
    tile: Count | None = Field(None, description="Pins the elements per pass.")
    buffering: Annotated[int, Field(ge=1, le=2)] | None = Field(None, description="Pins 1 or 2 buffers.")

    def is_long(self) -> bool:
        return _is_long(vars(self))


def _requests(value: Any) -> None:
    if not isinstance(value, list):
        raise TilingError("requests", f"must be a list of plan requests, not {show(value)}")
    raise TilingError("requests", f"{len(value):,} requests are above the limit of {BATCH_REQUESTS:,}")


# The route validates each item, so that a bad one fails alone.
Item = Annotated[Any, PlainValidator(lambda item: item, json_schema_input_type=PlanRequest)]


class BatchRequest(Body):
    requests: Annotated[list[Item], Field(max_length=BATCH_REQUESTS), explained_by(_requests)]

    def is_long(self) -> bool:
        return len(self.requests) > SHORT_BATCH or any(map(_is_long, self.requests))


class GenerateRequest(Body):
    # The route checks the count, so that it words the refusal as the command does.
    requests: list[Item] = Field(json_schema_extra={"minItems": 1, "maxItems": GENERATE_REQUESTS})
    target: str | None = Field("ascendc", description='"ascendc" or "c".')
    units: Annotated[int, Field(ge=1, le=limits.UNITS)] | None = Field(
        None, description="Merges the kernels into this many translation units."
    )
    name: str | None = Field(None, description='The name of the kernel, such as "my_add".')
    layout: str | None = Field("ops-math", description='Of an operator\'s project: "ops-math" or "msopgen".')

    def is_long(self) -> bool:
        return True


class DecodeRequest(_OwnStruct):
    """A pasted tiling, whose field names need not be known."""

    fields: Fields


class CheckRequest(_Tiled):
    """A flat tiling with its tensor's `shape` and `dtype`, or a TCubeTiling with `inputs` and `attrs`."""

    fields: Fields
    block_dim: int | None = Field(None, description="The cores launched, unless a field holds that.")
    ub_bytes_per_element: float | None = Field(None, description="Without it, UB is not checked.")
    ub_fixed_bytes: Size | None = Field(0, description="The UB bytes that do not grow with the tile.")
    copy_: str | None = Field("DataCopy", alias="copy", description='"DataCopy" or "DataCopyPad".')
    op: str | None = Field(None, description='"real" brings that kernel\'s copies and buffers; or "matmul".')
    template: str | None = Field(None, description='For matmul: "mdl", which adds its own rules, or "norm".')
    buffering: Annotated[int, Field(ge=1, le=2)] | None = Field(
        None, description="BUFFER_NUM of a {totalLength, tileNum} kernel; 2 by default."
    )

    def keywords(self) -> dict[str, Any]:
        # A field cannot be called `copy`: that is a method of every model.
        return {name.removesuffix("_"): value for name, value in vars(self).items()}
