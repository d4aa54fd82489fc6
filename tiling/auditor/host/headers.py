"""The names under which operators include CANN's host headers."""

from pathlib import Path

INCLUDE_DIR = Path(__file__).parent.parent / "include"

# By folder. All that these declare is in standin_host.h, which every source gets.
_DECLARED = {
    "": "securec kernel_tiling/kernel_tiling ascendc/host_api/tiling/template_argument base/err_msg",
    "register/": "op_def op_def_registry op_impl_registry op_impl_kernel_registry tilingdata_base register "
    "register_types",
    "graph/": "types c_types operator ge_error_codes error_codes ascend_string tensor utils/type_utils",
    "platform/": "platform_ascendc platform_info platform_info_def platform_infos_def soc_spec",
    **dict.fromkeys(("opdev/", "aclnn/opdev/"), "platform"),
    "tiling/": "platform/platform_ascendc template_argument",
    **dict.fromkeys(("log/", "op_common/log/"), "error_code"),
    **dict.fromkeys(
        ("exe_graph/runtime/", "runtime/"),
        "continuous_vector extended_kernel_context infer_datatype_context infer_shape_context "
        "infer_shape_range_context kernel_run_context runtime_attrs shape storage_shape tensor "
        "tiling_context tiling_data tiling_parse_context",
    ),
}
# opbase's headers, and the part of the stand-in that serves each.
_OPBASE = {
    "utilities.h": "util/math_util util/platform_util util/shape_util util/const_util util/opbase_export "
    "infershape_elewise_util infershape_broadcast_util infershape_reduce_util",
    "tiling_class.h": "tiling_base_util tiling_base_class",
    "halves.h": "util/fp16 util/bfloat16",
}
# The headers that tile the high-level functions, by folder. tiling_api.h has them all.
_LIBRARY = {
    "math": "acos asin asinh atan atanh ceil cos cosh erf erfc exp floor frac log power sign sin "
    "sinh tan tanh trunc xor",
    "activation": "gelu sigmoid softmax",
    "broadcast": "broadcast",
    "pad": "broadcast",
    "reduce": "reduce",
}


def write_forwarding_headers(folder: Path) -> None:
    texts = {prefix + name: "" for prefix, names in _DECLARED.items() for name in names.split()}
    for part, names in _OPBASE.items():
        for prefix in ("", "op_host/", "op_common/op_host/"):
            texts |= {prefix + name: f'#include "optional/{part}"\n' for name in names.split()}
    parts = [f"{group}/{name}_tiling" for group, names in _LIBRARY.items() for name in names.split()]
    for prefix in ("tiling/", "lib/", "adv_api/"):
        texts |= {prefix + name: '#include "optional/library.h"\n' for name in ("tiling_api", *parts)}
    texts["register/device_op_impl_registry"] = "#define DEVICE_IMPL_OP_OPTILING IMPL_OP_OPTILING\n"
    texts |= dict.fromkeys(("log/log", "op_common/log/log"), '#include "optional/log_levels.h"\n')
    # Hosts that do not use ATVOSS include these for what they bring in.
    for name in ("atvoss/broadcast/broadcast_tiling", "atvoss/elewise/elewise_tiling"):
        texts |= dict.fromkeys((name, f"op_common/{name}"), '#include "optional/tiling_class.h"\n')
    texts["graph/operator_reg"] = '#include "optional/prototypes.h"\n'
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.h").write_text(text)
