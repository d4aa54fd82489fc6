// TCubeTiling, and what the Matmul object asks of the runtime.
#pragma once

#include "calls.h"

namespace AscendC::tiling {

struct TCubeTiling {
    int32_t usedCoreNum, M, N, Ka, Kb, singleCoreM, singleCoreN, singleCoreK, baseM, baseN, baseK, depthA1,
        depthB1, stepM, stepN, isBias, transLength, iterateOrder, shareMode, shareL1Size, shareL0CSize,
        shareUbSize, batchM, batchN, singleBatchM, singleBatchN, stepKa, stepKb, depthAL1CacheUB,
        depthBL1CacheUB, dbL0A, dbL0B, dbL0C, ALayoutInfoB, ALayoutInfoS, ALayoutInfoN, ALayoutInfoG,
        ALayoutInfoD, BLayoutInfoB, BLayoutInfoS, BLayoutInfoN, BLayoutInfoG, BLayoutInfoD, CLayoutInfoB,
        CLayoutInfoS1, CLayoutInfoN, CLayoutInfoG, CLayoutInfoS2, BatchNum, mxTypePara;
};

}  // namespace AscendC::tiling

namespace standin {

// A or B. Its lines are the rows of A, or the columns of B. L1 holds the load that starts at `line` and `k`.
struct CubeOperand {
    Gm at;
    bool is_transposed = false;
    int64_t line = NONE, k = NONE;
};

// One core's piece of a product. The pitches in GM are the M, N, Ka and Kb of `tiling`.
struct CubePiece {
    AscendC::tiling::TCubeTiling tiling{};
    CubeOperand a, b;
    Gm bias;
    int64_t rows = 0, columns = 0, k = 0, result_pitch = 0;
    int64_t block = NONE;  // the base block in L0C, in the order of Iterate
};

// Goes on to the next base block. After the last it returns false, and the piece starts again.
bool next_block(Site, CubePiece&);
void store_block(Site, CubePiece&, Gm result, bool accumulates, bool is_packed);

}  // namespace standin
