// z = x + y, with a planted fault in Process. Define FIXED to mend it.
#include "kernel_operator.h"

using namespace AscendC;

template <typename T>
class KernelAdd {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, GM_ADDR z, const AddCustomTilingData& tiling)
    {
        uint64_t start = GetBlockIdx() * tiling.perCore;
        length = tiling.total - start < tiling.perCore ? tiling.total - start : tiling.perCore;
        tile = tiling.tile;
        xGm.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x) + start);
        yGm.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y) + start);
        zGm.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(z) + start);
        pipe.InitBuffer(xQueue, 2, tile * sizeof(T));
        pipe.InitBuffer(yQueue, 2, tile * sizeof(T));
        pipe.InitBuffer(zQueue, 2, tile * sizeof(T));
    }

    __aicore__ inline void Process()
    {
        uint64_t loops = (length + tile - 1) / tile;
#ifdef FIXED
        uint32_t tail = length - (loops - 1) * tile;
#else
        uint32_t tail = length % tile;
#endif
        for (uint64_t loop = 0; loop < loops; ++loop) {
            AddTile(loop * tile, loop + 1 < loops ? tile : tail);
        }
    }

private:
    __aicore__ inline void AddTile(uint64_t offset, uint32_t count)
    {
        DataCopyExtParams exactly{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
        LocalTensor<T> x = xQueue.AllocTensor<T>();
        LocalTensor<T> y = yQueue.AllocTensor<T>();
        DataCopyPad(x, xGm[offset], exactly, DataCopyPadExtParams<T>());
        DataCopyPad(y, yGm[offset], exactly, DataCopyPadExtParams<T>());
        xQueue.EnQue(x);
        yQueue.EnQue(y);

        x = xQueue.DeQue<T>();
        y = yQueue.DeQue<T>();
        LocalTensor<T> z = zQueue.AllocTensor<T>();
        Add(z, x, y, count);
        zQueue.EnQue(z);
        xQueue.FreeTensor(x);
        yQueue.FreeTensor(y);

        z = zQueue.DeQue<T>();
        DataCopyPad(zGm[offset], z, exactly);
        zQueue.FreeTensor(z);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, 1> xQueue, yQueue;
    TQue<TPosition::VECOUT, 1> zQueue;
    GlobalTensor<T> xGm, yGm, zGm;
    uint64_t length;
    uint32_t tile;
};

extern "C" __global__ __aicore__ void add_custom(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(tilingData, tiling);
    KernelAdd<DTYPE_X> kernel;
    kernel.Init(x, y, z, tilingData);
    kernel.Process();
}
