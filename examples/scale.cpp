// y = 2 * x, with a planted fault in CopyOut that find_fault.py finds.
#include "kernel_operator.h"
#include "scale_tiling.h"

using namespace AscendC;

template <typename T>
class Scale {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, const ScaleTilingData& tiling)
    {
        uint64_t core = GetBlockIdx();
        bool isBig = core < tiling.tailBlockNum;
        uint64_t bigCores = isBig ? core : tiling.tailBlockNum;
        uint64_t start = bigCores * tiling.bigCoreDataNum + (core - bigCores) * tiling.smallCoreDataNum;
        tile = tiling.tileDataNum;
        loops = isBig ? tiling.finalBigTileNum : tiling.finalSmallTileNum;
        tail = isBig ? tiling.bigTailDataNum : tiling.smallTailDataNum;
        xGm.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x) + start);
        yGm.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y) + start);
        pipe.InitBuffer(inQueue, 2, tile * sizeof(T));
        pipe.InitBuffer(outQueue, 2, tile * sizeof(T));
    }

    __aicore__ inline void Process()
    {
        for (uint64_t loop = 0; loop < loops; ++loop) {
            uint32_t count = loop + 1 < loops ? tile : tail;
            CopyIn(loop * tile, count);
            Compute(count);
            CopyOut(loop * tile, count);
        }
    }

private:
    __aicore__ inline DataCopyExtParams Exactly(uint32_t count)
    {
        return {1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
    }

    __aicore__ inline void CopyIn(uint64_t offset, uint32_t count)
    {
        LocalTensor<T> x = inQueue.AllocTensor<T>();
        DataCopyPad(x, xGm[offset], Exactly(count), DataCopyPadExtParams<T>());
        inQueue.EnQue(x);
    }

    __aicore__ inline void Compute(uint32_t count)
    {
        LocalTensor<T> x = inQueue.DeQue<T>();
        LocalTensor<T> y = outQueue.AllocTensor<T>();
        Muls(y, x, static_cast<T>(2), count);
        outQueue.EnQue(y);
        inQueue.FreeTensor(x);
    }

    __aicore__ inline void CopyOut(uint64_t offset, uint32_t count)
    {
        LocalTensor<T> y = outQueue.DeQue<T>();
#ifdef FIXED
        DataCopyPad(yGm[offset], y, Exactly(count));
#else
        DataCopy(yGm[offset], y, count);  // the fault: this drops the part of a tail that fills no 32 B block
#endif
        outQueue.FreeTensor(y);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, 1> inQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
    GlobalTensor<T> xGm, yGm;
    uint32_t tile, loops, tail;
};

extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(ScaleTilingData);
    GET_TILING_DATA(tilingData, tiling);
    Scale<DTYPE_X> op;
    op.Init(x, y, tilingData);
    op.Process();
}
