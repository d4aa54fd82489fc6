#include "../op_kernel/faults.h"
#include "register/op_def_registry.h"
#include "row_scale_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

// Like many hosts, it never looks at the shape of gamma.
static ge::graphStatus TilingFunc(gert::TilingContext* context)
{
    int64_t fault = *context->GetAttrs()->GetAttrPointer<int64_t>(0);
    const gert::Shape& x = context->GetInputShape(0)->GetStorageShape();
    uint32_t shape[] = {uint32_t(x.GetDim(0)), uint32_t(x.GetDim(1))};
    platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    uint64_t ub;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub);
    uint64_t padded = (x.GetDim(1) + 7) / 8 * 8, buffers = fault == WIDE_ROWS_OVERFLOW ? 3 : 4;
    if (x.GetDimNum() != 2 || x.GetShapeSize() == 0 || x.GetDim(0) > UINT32_MAX || padded * 4 * buffers > ub) {
        printf("only rows that fit UB\n");
        return ge::GRAPH_FAILED;
    }
    uint32_t cores = std::min(platform.GetCoreNumAiv(), shape[0]);
    uint32_t perCore = (uint64_t(shape[0]) + (fault == DROPS_LAST_ROWS ? 0 : cores - 1)) / cores;

    RowScaleTilingData tiling;
    tiling.set_fault(fault);
    tiling.split.set_perCore(perCore);
    tiling.set_shape(shape);
    tiling.set_padded(fault == BUFFER_FOR_256 ? 256 : padded);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(cores);
    context->SetTilingKey(1);
    return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {
class RowScale : public OpDef {
public:
    explicit RowScale(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Input("gamma").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Attr("fault").AttrType(OPTIONAL).Int(SOUND);
        SetInferShape([](gert::InferShapeContext* context) {
            *context->GetOutputShape(0) = *context->GetInputShape(0);
            return ge::GRAPH_SUCCESS;
        });
        AICore().SetTiling(optiling::TilingFunc).AddConfig("ascend910b");
    }
};
OP_ADD(RowScale);
}  // namespace ops
