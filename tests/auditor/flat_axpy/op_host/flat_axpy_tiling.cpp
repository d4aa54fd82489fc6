#include "../op_kernel/flat_axpy_tiling_data.h"
#include "../op_kernel/flat_axpy_tiling_key.h"
#include "infershape_elewise_util.h"
#include "log/log.h"
#include "register/op_impl_registry.h"
#include "util/math_util.h"
#include "util/platform_util.h"

using namespace Ops::Base;

namespace optiling {

constexpr int64_t UNIT = 64;

static ge::graphStatus Tile(gert::TilingContext* context)
{
    auto* data = context->GetTilingData<FlatAxpyTilingData>();
    Fault fault = data->fault = Fault(*context->GetAttrs()->GetInt(1));
    data->alpha = *context->GetAttrs()->GetFloat(0);
    int64_t total = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    OP_CHECK_IF(total == 0 && fault != DIVIDES_BY_EMPTY, OP_LOGE(context, "%s is empty", "x"), return ge::GRAPH_FAILED);
    if (fault == TOTAL_IN_32_BITS) total = uint32_t(total);

    int64_t cores = std::min<int64_t>(GetAivCoreNum(context), fault == DIVIDES_BY_SMALL ? total / UNIT : total);
    data->perCore = CeilAlign((total + cores - 1) / cores, UNIT);
    cores = CeilDiv(total, data->perCore);
    int64_t tensors = fault == FORGETS_A_BUFFER ? 2 : 3;
    int64_t bytes = ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());
    int64_t tile = FloorAlign<int64_t>(GetUbSize(context) / tensors / 2 / bytes, UNIT);
    data->tile = tile = std::min(tile, data->perCore + UNIT);

    int64_t last = total - (cores - 1) * data->perCore;
    if (fault == DROPS_REMAINDER && cores > 1) last = FloorAlign(last, UNIT);
    for (auto [share, length] : {std::pair(&data->shares[0], last), std::pair(&data->shares[1], data->perCore)}) {
        share->loops = CeilDiv(length, tile);
        share->tail = fault == TAIL_IS_REMAINDER ? length % tile : length - (share->loops - 1) * tile;
    }
    uint64_t buffers = data->perCore > tile ? 2 + (fault == UNKNOWN_KEY) : 1;
    context->SetTilingKey(GET_TPL_TILING_KEY(buffers));
    context->SetBlockDim(cores);
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(FlatAxpy).Tiling(Tile);
IMPL_OP_INFERSHAPE(FlatAxpy).InferShape(InferShape4Elewise);

}  // namespace optiling
