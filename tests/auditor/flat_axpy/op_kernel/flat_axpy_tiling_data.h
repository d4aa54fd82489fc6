// z = alpha * x + y. The attribute `fault` plants one fault, so that all of them share one build.
#pragma once

#include <cstdint>

enum Fault : int64_t {
    SOUND,
    DIVIDES_BY_EMPTY,
    DIVIDES_BY_SMALL,
    DROPS_REMAINDER,
    FORGETS_A_BUFFER,
    TAIL_IS_REMAINDER,
    TOTAL_IN_32_BITS,
    UNKNOWN_KEY,
    OFFSET_IN_32_BITS,
    STORES_WHOLE_BLOCKS,
    STORES_WHOLE_TILE,
    SHARES_OVERLAP,
    LEAKS_A_BUFFER,
    SKIPS_ALPHA_IN_LATER_TILES,
};

struct Share {
    int64_t loops, tail;
};

struct FlatAxpyTilingData {
    Fault fault;
    int64_t perCore;
    Share shares[2];  // of the last core, and of the others
    uint32_t tile;
    float alpha;
};
