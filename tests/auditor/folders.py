"""The operator folders that the tests audit, and a way to write small ones."""

from pathlib import Path

HERE = Path(__file__).parent
FLAT, ROWS = HERE / "flat_axpy", HERE / "row_scale"
EXAMPLE = HERE.parent.parent / "examples" / "add_custom"
# Small, so that every path through a tiling is reached with small tensors.
CHIP = {"cores": 4, "ub_bytes": 12288}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def host(definition, tiling="", before="", name="Probe"):
    """One source with a definition and a tiling function, which has `context`."""
    return f"""
#include "register/op_def_registry.h"
{before}
static ge::graphStatus Tile(gert::TilingContext* context) {{
    context->SetBlockDim(1);
    {tiling}
    return ge::GRAPH_SUCCESS;
}}
namespace ops {{
using namespace ge;
struct {name} : OpDef {{
    explicit {name}(const char* name) : OpDef(name) {{
        {definition}
        AICore().SetTiling(Tile);
    }}
}};
OP_ADD({name});
}}
"""
