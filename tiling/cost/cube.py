"""The work that the cores do for a matrix product."""

from collections import Counter

from tiling.core.integers import INTS
from tiling.cube.cycles import work
from tiling.cube.product import FRACTAL_BYTES, Cut, Product


def total_work(product: Product, cut: Cut, mdl: bool) -> dict[str, int]:
    """Over all cores. The bias is left out, as it is from the time."""
    total = Counter[str]()
    for rows, down in _pieces(product.m, cut.singleCoreM):
        for columns, across in _pieces(product.n, cut.singleCoreN):
            done = work(INTS, product, cut, rows, columns, mdl)
            counts = {
                "loads": done.a.transfers + done.b.transfers,
                "stores": done.c.transfers,
                "bursts_in": done.a.rows + done.b.rows,
                "bursts_out": done.c.rows,
                "bytes_in": done.a.bytes + done.b.bytes,
                "bytes_out": done.c.bytes,
                "mmads": done.mmads,
                "l0a_bytes": done.l0a_fractals * FRACTAL_BYTES,
                "l0b_bytes": done.l0b_fractals * FRACTAL_BYTES,
            }
            total.update({name: count * down * across * product.batches for name, count in counts.items()})
    return dict(total)


def _pieces(size: int, piece: int) -> list[tuple[int, int]]:
    """Each length of a piece along an axis, and how many have it."""
    whole, rest = divmod(size, piece)
    return [(length, count) for length, count in ((piece, whole), (rest, 1)) if length and count]
