"""The host tiling of an Add kernel, ported to Python: as first written, and put right.

The kernel has two inputs and an output, each double buffered, and moves them with DataCopy.
"""

BUFFERS = 6


def faulty_tiling(elements, dtype, platform):
    return _tiling(elements, dtype, platform, loops=lambda share, tile: share // tile + 1)


def add_tiling(elements, dtype, platform):
    return _tiling(elements, dtype, platform, loops=lambda share, tile: (share + tile - 1) // tile)


def _tiling(elements, dtype, platform, loops):
    block = 32 // dtype.itemsize
    tile = platform.ub_bytes // BUFFERS // 32 * block
    blocks = (elements + block - 1) // block
    cores = max(min(platform.cores, blocks), 1)
    small = blocks // cores * block
    big = small + block
    return {
        "block_dim": cores,
        "tailBlockNum": blocks % cores,
        "tileDataNum": tile,
        "smallCoreDataNum": small,
        "finalSmallTileNum": loops(small, tile),
        "smallTailDataNum": small % tile or tile,
        "bigCoreDataNum": big,
        "finalBigTileNum": loops(big, tile),
        "bigTailDataNum": big % tile or tile,
    }
