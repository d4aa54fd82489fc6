"""The vendor's operator calls as requests of ours.

Input orders, attribute names and defaults are those of the operator prototypes (`*_proto.h`) and the
`aclnn*.h` headers in hicann/ops-math and hicann/ops-nn.
"""

import unicodedata
from collections.abc import Iterable

from tiling import ops
from tiling.core.attrs import fold_name
from tiling.core.errors import TilingError, show
from tiling.graph.pointwise import POINTWISE
from tiling.workloads.cases import elementwise, layers, movement, reductions
from tiling.workloads.cases.calls import Call
from tiling.workloads.cases.formulas import FORMULAS, formula

# Names that are no alias, since their inputs or attributes differ. None: the name misleads.
_OPERATORS: dict[str, str | None] = {
    **dict.fromkeys((*FORMULAS, *layers.EXPRESSIONS), "fused"),
    **dict.fromkeys(movement.FILLS, "constant_of_shape"),
    **dict.fromkeys(("sliced", "stridedslice", "stridedsliced", "stridedslicev2", "stridedslicev3"), "slice"),
    **dict.fromkeys(("aclnnsplittensor", "aclnnsplitwithsize"), "split"),
    **dict.fromkeys(("aclnnmax", "aclnnamax"), "reduce_max"),
    **dict.fromkeys(("aclnnmin", "aclnnamin"), "reduce_min"),
    **dict.fromkeys(("aclnnequal", "aclnngather", "aclnnadds", "aclnnslice"), None),
    **dict.fromkeys(("batchnorm", "batchnormv3"), "batch_normalization"),
    **dict.fromkeys(("mm", "addmm", "fusedmatmul"), "matmul"),
    **dict.fromkeys(("torch.matmul", "torch.mm", "torch.bmm"), "matmul"),
    "biasadd": "add",
    "gatherv3": "gather",
    "inplaceaddrmsnorm": "add_rms_norm",
    "aclnnrepeat": "tile",
    "aclnnpowtensortensor": "pow",
    "aclnnmean": "reduce_mean",
    "aclnnswhere": "where",
    "aclnnindexselect": "gather",
    "aclnnpowtensorscalar": "pow",
    "aclnneqtensor": "equal",
    "aclnnnetensor": "not_equal",
    "aclnnlttensor": "less",
    "aclnnletensor": "less_or_equal",
    "aclnngttensor": "greater",
    "aclnngetensor": "greater_or_equal",
}
# Settings of the test kit, a count of inputs, and options that change no result.
_IGNORED = (
    *("dynamic_shape", "is_contiguous", "axis_dict", "input_m", "N"),
    *("validate_indices", "negative_index_support", "use_locking", "inner_precise"),
)
# Attributes that no operator here has, each with the value at which it asks for nothing.
_NEUTRAL: dict[str, object] = {
    **dict.fromkeys(("half_to_float", "complex_conj", "is_preprocessed"), False),
    "cubeMathType": 0,
    "fused_op_type": "",
}
_RULES = elementwise.RULES | movement.RULES | reductions.RULES | layers.RULES


def operator_of(name: str) -> tuple[str, str]:
    """The vendor's name, folded, and the operator of ours that serves it."""
    if not name:
        raise TilingError("op", "missing; the row names no operator")
    folded = fold_name(unicodedata.normalize("NFKC", name[:200])).replace("aclnninplace", "aclnn")
    plain = folded.removeprefix("aclnn")
    if ours := _OPERATORS.get(folded, _OPERATORS.get(plain, plain)):
        try:
            return folded, ops.get(ours).name
        except TilingError:
            pass
    raise TilingError("op", f"{show(name)} is not among the operators; `ascend-tiling ops` lists them")


def translate(call: Call, formats: Iterable[str]) -> None:
    """Makes `call` a request of ours."""
    call.formats = [name.strip().upper() for name in formats]
    _check_formats(call, set(call.formats))
    call.discard(*_IGNORED, *(name for name in call.attrs if name.startswith("#")))
    if rule := layers.EXPRESSIONS.get(call.name, formula) if call.op == "fused" else _RULES.get(call.op):
        rule(call)
    for name, neutral in _NEUTRAL.items():
        if (value := call.take(name, default=neutral)) != neutral:
            raise TilingError(f"attrs.{name}", f"only {show(neutral)} is planned, not {show(value)}")
    for attr in ops.get(call.op).attrs:
        if (value := call.take(attr.name, *attr.aliases)) is not None:
            call.attrs[attr.name] = value
        elif call.profiled and not rule and attr.default is not None:
            call.notes.append(f"{attr.name} is not recorded; planned with {attr.default}")


def _check_formats(call: Call, formats: set[str]) -> None:
    """In a blocked format, axes are not the shape's own. That is harmless if all tensors are alike."""
    blocked = sorted(name for name in formats if "FRACTAL" in name or "C0" in name)
    alike = len(formats) == 1 and len({tensor.shape for tensor in call.inputs}) == 1
    if blocked and not (alike and (call.op in POINTWISE or call.name in FORMULAS)):
        raise TilingError("inputs", f"the format {show(blocked[0])} is blocked; {call.op} is planned for ND")
