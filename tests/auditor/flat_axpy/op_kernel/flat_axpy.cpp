#include "flat_axpy_tiling_data.h"
#include "flat_axpy_tiling_key.h"
#include "kernel_operator.h"

using namespace AscendC;

template <uint32_t buffers>
__global__ __aicore__ void flat_axpy(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR workspace, GM_ADDR tiling)
{
    using T = DTYPE_X;
    REGISTER_TILING_DEFAULT(FlatAxpyTilingData);
    GET_TILING_DATA(data, tiling);
    Share share = data.shares[GetBlockIdx() + 1 < GetBlockNum()];
    int64_t start = GetBlockIdx() * data.perCore;
    if (data.fault == OFFSET_IN_32_BITS) start = int32_t(start);
    if (data.fault == SHARES_OVERLAP && GetBlockIdx() == 2) start -= 1, share.tail += 1;

    GlobalTensor<T> xGm, yGm, zGm;
    xGm.SetGlobalBuffer((__gm__ T*)x + start);
    yGm.SetGlobalBuffer((__gm__ T*)y + start);
    zGm.SetGlobalBuffer((__gm__ T*)z + start);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> xQueue, yQueue;
    TQue<TPosition::VECOUT, 1> zQueue;
    pipe.InitBuffer(xQueue, buffers, data.tile * sizeof(T));
    pipe.InitBuffer(yQueue, buffers, data.tile * sizeof(T));
    pipe.InitBuffer(zQueue, buffers, data.tile * sizeof(T));

    for (int64_t loop = 0; loop < share.loops; ++loop) {
        uint32_t count = loop + 1 < share.loops ? data.tile : share.tail;
        DataCopyExtParams exactly{1, uint32_t(count * sizeof(T)), 0, 0, 0};
        LocalTensor<T> a = xQueue.AllocTensor<T>(), b = yQueue.AllocTensor<T>(), c = zQueue.AllocTensor<T>();
        DataCopyPad(a, xGm[loop * data.tile], exactly, DataCopyPadExtParams<T>());
        DataCopyPad(b, yGm[loop * data.tile], exactly, DataCopyPadExtParams<T>());
        xQueue.EnQue(a), yQueue.EnQue(b);
        a = xQueue.DeQue<T>(), b = yQueue.DeQue<T>();
        Muls(a, a, T(data.fault == SKIPS_ALPHA_IN_LATER_TILES && loop ? 1 : data.alpha), count);
        Add(c, a, b, count);
        xQueue.FreeTensor(a);
        if (data.fault != LEAKS_A_BUFFER) yQueue.FreeTensor(b);
        zQueue.EnQue(c);
        c = zQueue.DeQue<T>();
        if (data.fault == STORES_WHOLE_TILE) exactly.blockLen = data.tile * sizeof(T);
        if (data.fault == STORES_WHOLE_BLOCKS) DataCopy(zGm[loop * data.tile], c, count);
        else DataCopyPad(zGm[loop * data.tile], c, exactly);
        zQueue.FreeTensor(c);
    }
}
