"""The oracle: a flat kernel's loops, run one pass at a time. It shares no code with the product."""

A = (
    ("bigCoreDataNum", "finalBigTileNum", "bigTailDataNum"),
    ("smallCoreDataNum", "finalSmallTileNum", "smallTailDataNum"),
)
B = (
    ("bigCoreDataNum", "bigCoreLoopNum", "bigCoreTailDataNum"),
    ("smallCoreDataNum", "smallCoreLoopNum", "smallCoreTailDataNum"),
)


def passes(fields, block_dim, real=False):
    """(core, loop, first element, length) of each pass, for the two vocabularies of ops-math."""
    big, small = B if "ubPartDataNum" in fields else A
    tile = fields.get("ubPartDataNum", fields.get("tileDataNum"))
    start = 0
    for core in range(block_dim):
        is_big = core < fields["tailBlockNum"]
        share, loops, tail = (fields[name] for name in (big if is_big else small))
        if real:
            start = fields["bigCoreDataNum"] * core
            if not is_big and fields["bigCoreDataNum"] > 0:
                start -= (fields["bigCoreDataNum"] - share) * (core - fields["tailBlockNum"])
        for loop in range(loops):
            yield core, loop, start + loop * tile, tile if loop < loops - 1 else tail
        start += share


def guide_passes(fields, block_dim):
    start = 0
    for core in range(block_dim):
        kind = "former" if core < fields["formerNum"] else "tail"
        loops, tile = fields[f"{kind}TileNum"], fields[f"{kind}TileLength"]
        for loop in range(loops):
            yield core, loop, start + loop * tile, tile
        if fields[f"{kind}LastTileLength"] > 0:
            yield core, loops, start + loops * tile, fields[f"{kind}LastTileLength"]
        start += fields[f"{kind}Length"]


def writers(all_passes, block=1):
    """For each element, every (core, loop, offset) that moves it. Lengths round down to `block`."""
    found = {}
    for core, loop, start, length in all_passes:
        for offset in range(length // block * block):
            found.setdefault(start + offset, []).append((core, loop, offset))
    return found


def covered(all_passes):
    """How far the passes reach, if each starts where the last ended."""
    end = 0
    for _, _, start, length in all_passes:
        assert start == end
        assert length > 0
        end += length
    return end


def equal_passes(fields, block_dim):
    """The guide's kernel for {blockLength, tileNum, tileLength, lastTileLength}."""
    for core in range(block_dim):
        lengths = [fields["tileLength"]] * fields["tileNum"]
        if fields["lastTileLength"] > 0:
            lengths.append(fields["lastTileLength"])
        for loop, length in enumerate(lengths):
            yield core, loop, core * fields["blockLength"] + loop * fields["tileLength"], length


def course_passes(fields, block_dim, buffers=2):
    share = fields["totalLength"] // block_dim
    for core in range(block_dim):
        for loop in range(fields["tileNum"] * buffers):
            tile = share // fields["tileNum"] // buffers
            yield core, loop, core * share + loop * tile, tile


def last_core_passes(fields, block_dim):
    """The last core has `lastBlockLength`, or else each takes no more than is left of `totalLength`."""
    for core in range(block_dim):
        start = core * fields["blockLength"]
        if "lastBlockLength" in fields:
            left = fields["lastBlockLength" if core == block_dim - 1 else "blockLength"]
        else:
            left = min(fields["blockLength"], fields["totalLength"] - start)
        for loop, offset in enumerate(range(0, left, fields["tileLength"])):
            yield core, loop, start + offset, min(fields["tileLength"], left - offset)
