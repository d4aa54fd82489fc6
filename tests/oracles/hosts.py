"""Host tiling functions, each with a fault seen in real operators. They share no product code."""


def up(value, unit):
    return -(-value // unit)


def passes(share, tile):
    loops = up(share, tile)
    return loops, share - max(loops - 1, 0) * tile


def fields(cores, big_cores, tile, big, small, passes=passes):
    (big_loops, big_tail), (small_loops, small_tail) = passes(big, tile), passes(small, tile)
    return {
        "block_dim": cores,
        "smallCoreDataNum": small,
        "bigCoreDataNum": big,
        "finalBigTileNum": big_loops,
        "finalSmallTileNum": small_loops,
        "tileDataNum": tile,
        "smallTailDataNum": small_tail,
        "bigTailDataNum": big_tail,
        "tailBlockNum": big_cores,
    }


def usual(n, dtype, chip, tile=None, passes=passes):
    """Sound but for rounding up to a block. Its kernel has six buffers."""
    block = 32 // dtype.itemsize
    cores = max(min(chip.cores, up(n, block)), 1)
    each, big_cores = divmod(up(n, block), cores)
    tile = tile or chip.ub_bytes // 6 // 32 * block
    return fields(cores, big_cores, tile, (each + 1) * block, each * block, passes)


def rounded_shares(n, dtype, chip):
    """Every core but the last takes a share that is rounded up, and the last takes what is left."""
    block = 32 // dtype.itemsize
    cores = max(min(chip.cores, up(n, block)), 1)
    share = up(up(n, cores), block) * block
    return fields(cores, cores - 1, 4096, share, n - share * (cores - 1))


def extra_loop(n, dtype, chip):
    return usual(
        n, dtype, chip, passes=lambda share, tile: (share and share // tile + 1, share % tile or tile)
    )


def ragged_tile(n, dtype, chip):
    return usual(n, dtype, chip, tile=chip.ub_bytes // 6 // dtype.itemsize)


def length_in_32_bits(n, dtype, chip):
    return usual(n * dtype.itemsize % 2**32 // dtype.itemsize, dtype, chip)


def zero_blocks(n, dtype, chip):
    return usual(n, dtype, chip) | ({} if n else {"block_dim": 0})


def divides_by_zero(n, dtype, chip):
    block = 32 // dtype.itemsize
    cores = min(chip.cores, up(n, block))
    each, big_cores = divmod(up(n, block), cores)
    return fields(cores, big_cores, 4096, (each + 1) * block, each * block)


def a_block_for_each_tile(n, dtype, chip):
    cores = max(up(n, 4096), 1)
    return fields(cores, cores - 1, 4096, 4096, n - 4096 * (cores - 1))


def vendor_real(n, dtype, chip):
    """The arithmetic of Real in hicann/ops-math, experimental/math/real."""
    if not n:
        raise ValueError("empty tensor")
    is_complex = dtype.startswith("complex")
    size = dtype.itemsize // 2 if is_complex else dtype.itemsize
    unit = (128 if is_complex else 32) // size

    def tile_for(live):
        return (chip.ub_bytes - 256) // live // 2 // (unit * size) * unit

    tile = tile_for(4 if is_complex else 2)
    cores = 1 if n <= tile else min(chip.cores, up(n, unit))
    separate = cores == 1 and is_complex and n % unit != 0
    if cores == 1:
        big_cores, small, big = 0, (n, 1, n), (0, 0, 0)
        tile = tile_for(6) if separate else tile
    else:
        each, big_cores = divmod(up(n, unit), cores)
        small = (each * unit, *passes(each * unit, tile))
        big = ((each + 1) * unit, *passes((each + 1) * unit, tile)) if big_cores else (0, 0, 0)
    names = [
        kind + name for kind in ("smallCore", "bigCore") for name in ("DataNum", "LoopNum", "TailDataNum")
    ]
    launch = {"totalUsedCoreNum": cores, "tailBlockNum": big_cores, "ubPartDataNum": tile}
    return launch | dict(zip(names, small + big, strict=True)) | {"useNonInplace": separate}
