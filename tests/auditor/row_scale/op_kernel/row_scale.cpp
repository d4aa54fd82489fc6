#include "faults.h"
#include "kernel_operator.h"

using namespace AscendC;

template <HardEvent event>
__aicore__ inline void Order()
{
    SetFlag<event>(EVENT_ID0);
    WaitFlag<event>(EVENT_ID0);
}

__aicore__ inline void Scale(GM_ADDR x, GM_ADDR gamma, GM_ADDR y, const RowScaleTilingData& data)
{
    uint64_t rows = data.shape[0], first = uint64_t(GetBlockIdx()) * data.split.perCore;
    uint64_t end = first + data.split.perCore;
    if (end > rows && data.fault != ROWS_PAST_END) end = rows;
    uint32_t cols = data.shape[1];
    uint32_t rowsPerTile = data.fault == CRASHES_ON_WIDE_ROWS ? 100 / cols : 1;
    volatile uint32_t tiles = data.split.perCore / rowsPerTile;

    GlobalTensor<float> xGm, gammaGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    gammaGm.SetGlobalBuffer((__gm__ float*)gamma);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffers[4];
    for (auto& buffer : buffers) pipe.InitBuffer(buffer, data.padded * sizeof(float));
    LocalTensor<float> row = buffers[0].Get<float>(), weights = buffers[1].Get<float>();
    LocalTensor<float> sum = buffers[2].Get<float>(), scratch = buffers[3].Get<float>();

    DataCopyExtParams exactly{1, uint32_t(cols * sizeof(float)), 0, 0, 0};
    DataCopyPad(weights, gammaGm, exactly, DataCopyPadExtParams<float>());
    for (uint64_t i = first; i < end; ++i) {
        DataCopyPad(row, xGm[i * cols], exactly, DataCopyPadExtParams<float>());
        Order<HardEvent::MTE2_V>();
        ReduceSum(sum, row, scratch, data.fault == SUMS_PADDING && cols > 8 ? data.padded : cols);
        Order<HardEvent::V_S>();
        float total = sum.GetValue(0);
        Order<HardEvent::S_V>();
        Adds(row, row, -total, cols);
        if (data.fault != NO_BARRIER) PipeBarrier<PIPE_V>();
        Mul(row, row, weights, cols);
        Order<HardEvent::V_MTE3>();
        DataCopyPad(yGm[i * (data.fault == PADDED_PITCH ? data.padded : cols)], row, exactly);
        Order<HardEvent::MTE3_MTE2>();
    }
}

extern "C" __global__ __aicore__ void row_scale(GM_ADDR x, GM_ADDR gamma, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    if (TILING_KEY_IS(1)) {
        Scale(x, gamma, y, data);
    } else if (TILING_KEY_IS(7)) {
        Scale(x, gamma, y, data);
    }
}
