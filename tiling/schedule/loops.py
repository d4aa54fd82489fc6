"""The loops of a kernel: its merged axes, the part that each plays in a tile, and what each loop computes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from tiling.core.dtypes import UINT32
from tiling.core.errors import Unsupported
from tiling.graph.graph import Node, ordered
from tiling.graph.sizes import Dims, Size, Sizes, product
from tiling.schedule.pieces import BROADCAST, Formula, Formulas, Store, Stride, View, stores_of

# A tile is planes of rows of columns. The columns are the last axis, and the rows one of the others.
# The rest count as planes if they are kept, and as layers if they are reduced. A tile has one layer.
PLANE, ROW, COLUMN, LAYER = "plane", "row", "column", "layer"
ROLES = (PLANE, LAYER, ROW, COLUMN)
# A streamed sweep computes again all that comes before it, so a kernel grows with the square of this.
MAX_DEPENDENT_REDUCTIONS = 16


class Method(Enum):
    """How a kernel goes over its tiles. The values are digits of the tiling key."""

    FLAT = 0
    TILES = 1
    ROW_IN_UB = 2  # a tile holds all that a result depends on
    STREAMED = 3  # a core goes along the reduced axes tile by tile, once for each sweep
    ACROSS_CORES = 4  # each core takes a part of that way, and the parts' results meet in the workspace

    @property
    def streams(self) -> bool:
        return self in (Method.STREAMED, Method.ACROSS_CORES)


class Sweep(NamedTuple):
    """One way along the reduced axes. It yields reductions, or after the last of those, outputs."""

    sizes: Dims
    reductions: tuple[Formula, ...] = ()
    stores: tuple[Store, ...] = ()
    level: int = 0  # how many reductions lie on the longest way to one of its own, that one included

    @property
    def formulas(self) -> list[Formula]:
        return [each.args[0] for each in self.reductions] + [store.formula for store in self.stores]


class Nest(NamedTuple):
    """The outputs, or pieces of them, that have the same sizes along the kept axes."""

    sizes: Dims  # 1 along a reduced axis
    sweeps: tuple[Sweep, ...]

    def streamed(self, method: Method) -> list[Sweep]:
        """A cumulative sum starts from 0, with no sweep for that, unless cores share its axis."""
        if method == Method.ACROSS_CORES:
            return list(self.sweeps)
        left = (
            s._replace(reductions=tuple(r for r in s.reductions if not r.starts_a_scan)) for s in self.sweeps
        )
        return [sweep for sweep in left if sweep.formulas]


@dataclass(frozen=True)
class Loops:
    roles: tuple[str, ...]  # of each merged axis
    reduced: str | None  # ROW or COLUMN
    nests: tuple[Nest, ...]
    fits_a_tile: bool  # whether all sweeps of a nest can share one tile
    words: int = 1  # into how many words each element of the tensors is taken apart
    backwards: bool = False  # whether the tiles along the reduced axis are taken from its end

    def axes(self, role: str) -> list[int]:
        return [axis for axis, own in enumerate(self.roles) if own == role]

    def size(self, sizes: Dims, role: str) -> Size:
        return product([sizes[axis] for axis in self.axes(role)])

    @property
    def kept(self) -> list[str]:
        return [role for role in (PLANE, ROW, COLUMN) if role in self.roles and role != self.reduced]

    @property
    def sweeps(self) -> list[Sweep]:
        return [sweep for nest in self.nests for sweep in nest.sweeps]

    @property
    def is_flat(self) -> bool:
        """Whether each input lies as the outputs do, or is one element."""
        if self.reduced or len(self.roles) > 1 or len(self.nests) > 1:
            return False
        (sweep,) = self.sweeps
        views = [*loads(sweep.formulas), *(store.view for store in sweep.stores)]
        whole = len({store.view.tensor for store in sweep.stores}) == len(sweep.stores)
        return whole and all(view.start == 0 and view.strides[0].elements in (0, 1) for view in views)


def within_sweep(roots: Iterable[Formula]) -> list[Formula]:
    """All that the roots depend on, as far as the reductions, which other sweeps work out."""
    return ordered(roots, lambda formula: () if formula.extents else formula.args)


def loads(roots: Iterable[Formula]) -> list[View]:
    return [formula.view for formula in within_sweep(roots) if formula.view]


def _reductions(roots: Iterable[Formula]) -> dict[Formula, int]:
    """Each with its level."""
    levels: dict[Formula, int] = {}
    for formula in ordered(roots, lambda formula: formula.args):
        levels[formula] = max((levels[arg] for arg in formula.args), default=0) + bool(formula.extents)
    return {formula: level for formula, level in levels.items() if formula.extents}


def _swept(sizes: Dims, reduction: Formula, reduced: Sequence[bool]) -> Dims:
    """The sizes of a reduction's sweep, in a nest of these sizes."""
    along = (1 if extent is None else extent for extent in reduction.extents)
    return tuple(
        extent if is_reduced else size for size, extent, is_reduced in zip(sizes, along, reduced, strict=True)
    )


def _reduced_axes(stores: Sequence[Store]) -> list[bool]:
    reductions = _reductions(store.formula for store in stores)
    reduced = [any(r.extents[axis] is not None for r in reductions) for axis in range(len(stores[0].sizes))]
    for reduction in reductions:
        kept = [axis for axis, extent in enumerate(reduction.extents) if reduced[axis] and extent is None]
        inner = [f.view for f in ordered(reduction.args, lambda f: f.args) if f.view]
        if any(view.strides[axis].step for view in inner for axis in kept):
            reason = "one kernel reduces along one set of axes, and these reductions have different ones"
            raise Unsupported("attrs.expr", f"{reason}; write them as two expressions")
    return reduced


def _backwards(stores: Sequence[Store], reduced: Sequence[bool]) -> bool:
    scans = (each for each in _reductions(store.formula for store in stores) if each.starts_a_scan)
    directions = {each.attrs["reverse"] for each in scans}
    if directions and (len(directions) > 1 or sum(reduced) > 1):
        reason = "a kernel with a cumsum goes along that one axis, in one direction"
        raise Unsupported("attrs.expr", f"{reason}; write two expressions")
    return any(directions)


def _uses(stores: Sequence[Store], reduced: Sequence[bool]) -> Iterator[tuple[Dims, View]]:
    """Every view, with the sizes over which it is read or written."""
    for formula, view, sizes in stores:
        yield from ((sizes, each) for each in (view, *loads([formula])))
        for reduction in _reductions([formula]):
            swept = _swept(sizes, reduction, reduced)
            yield from ((swept, each) for each in loads(reduction.args))


def _groups(stores: Sequence[Store], reduced: Sequence[bool], canonical: Sizes) -> list[list[int]]:
    """The axes without those of size 1, and with neighbours joined where every view allows it."""
    uses = list(dict.fromkeys((sizes, view.strides) for sizes, view in _uses(stores, reduced)))
    lengths = [sizes for sizes, _ in uses]
    lengths += [_swept(s.sizes, r, reduced) for s in stores for r in _reductions([s.formula])]
    groups: list[list[int]] = []

    def continues(sizes: Dims, strides: Sequence[Stride], axis: int) -> bool:
        outer = [before for before in groups[-1] if sizes[before] != 1]
        if not outer or sizes[axis] == 1:
            return True
        (step, unit), inner = strides[outer[-1]], strides[axis]
        return step == inner.step and canonical.canonical(unit) == canonical.canonical(
            inner.unit * sizes[axis]
        )

    for axis, is_reduced in enumerate(reduced):
        if any(sizes[axis] != 1 for sizes in lengths):
            if groups and reduced[groups[-1][0]] == is_reduced and all(continues(*use, axis) for use in uses):
                groups[-1].append(axis)
            else:
                groups.append([axis])
    return groups


def _merged(
    stores: Sequence[Store], groups: Sequence[list[int]], sizes: Sizes, formulas: Formulas
) -> list[Store]:
    """A single element counts as a run of one."""

    def view(old: View) -> View:
        moving = ([old.strides[axis] for axis in group if old.strides[axis].step] for group in groups)
        strides = [
            Stride(own[-1].step, sizes.canonical(own[-1].unit)) if own else BROADCAST for own in moving
        ]
        return View(old.tensor, sizes.canonical(old.start), tuple(strides or [Stride(1, 1)]))

    def extents(old: Sequence[Size | None]) -> tuple[Size | None, ...]:
        own = ([size for axis in group if (size := old[axis]) is not None] for group in groups)
        return tuple(sizes.canonical(product(each)) if each else None for each in own)

    roots = formulas.rewritten([store.formula for store in stores], view, extents)
    return [
        Store(
            root,
            view(store.view),
            tuple(1 if size is None else size for size in extents(store.sizes)) or (1,),
        )
        for root, store in zip(roots, stores, strict=True)
    ]


def _in_words(stores: Sequence[Store], words: int, formulas: Formulas) -> list[Store]:
    """Vector instructions move at most 32 bits, so a wider element becomes a last axis of such words."""

    def view(old: View) -> View:
        strides = (Stride(step, unit * words) for step, unit in old.strides)
        return View(old.tensor, old.start * words, (*strides, Stride(1, 1)))

    return [
        Store(
            formulas.make("load", (), UINT32, view=view(store.formula.view)),
            view(store.view),
            (*store.sizes, words),
        )
        for store in stores
        if store.formula.view
    ]


def _roles(stores: Sequence[Store], reduced: Sequence[bool], any_order: bool) -> tuple[str, ...]:
    """Of rows and columns, one is reduced and one kept. Otherwise the rows suit a transposed input."""
    *outer, last = range(len(reduced))
    rows = [axis for axis in outer if reduced[axis] != reduced[last] or not any(reduced)]
    if any_order and not any(reduced):
        turned = (v for v in loads(s.formula for s in stores) if v.strides[last].elements not in (0, 1))
        rows += [axis for view in turned for axis in outer if view.strides[axis].elements == 1][:1]
    others = (ROW if [axis] == rows[-1:] else LAYER if reduced[axis] else PLANE for axis in outer)
    return (*others, COLUMN)


class _Sorter:
    """Sorts things by their sizes. Sizes that only happen to be equal count if that saves a load."""

    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes
        self._kinds: dict[Dims, set[int]] = {}

    def kind(self, dims: Dims, roots: Sequence[Formula]) -> Dims:
        tensors = {f.view.tensor for f in ordered(roots, lambda f: f.args) if f.view}
        for kind, read in self._kinds.items():
            ones_agree = [size == 1 for size in kind] == [size == 1 for size in dims]
            if kind == dims or (read & tensors and ones_agree and self._sizes.alike(kind, dims)):
                read |= tensors
                return kind
        self._kinds[dims] = tensors
        return dims


def _nest(kept: Dims, stores: Sequence[Store], reduced: Sequence[bool], sizes: Sizes) -> Nest:
    sorter = _Sorter(sizes)
    reductions: dict[tuple[int, Dims], list[Formula]] = {}
    for reduction, level in _reductions(store.formula for store in stores).items():
        if level > MAX_DEPENDENT_REDUCTIONS:
            reason = f"more than {MAX_DEPENDENT_REDUCTIONS} reductions that each need the one before"
            raise Unsupported("attrs.expr", f"has {reason}; split it in two")
        swept = sorter.kind(_swept(kept, reduction, reduced), [reduction])
        reductions.setdefault((level, swept), []).append(reduction)
    outputs: dict[Dims, list[Store]] = {}
    for store in stores:
        own = tuple(
            size if is_reduced else other
            for size, other, is_reduced in zip(store.sizes, kept, reduced, strict=True)
        )
        outputs.setdefault(sorter.kind(own, [store.formula]), []).append(store)
    sweeps = [Sweep(swept, tuple(found), level=level) for (level, swept), found in reductions.items()]
    sweeps.sort(key=lambda sweep: sweep.level)
    return Nest(kept, (*sweeps, *(Sweep(swept, stores=tuple(found)) for swept, found in outputs.items())))


def loops_of(outputs: Sequence[Node], sizes: Sizes, any_order: bool) -> Loops:
    """Without `any_order`, the tiles follow each other as they do in the output."""
    formulas = Formulas()
    stores = stores_of(outputs, sizes, formulas)
    reduced = _reduced_axes(stores)
    groups, backwards = _groups(stores, reduced, sizes), _backwards(stores, reduced)
    stores, reduced = (
        _merged(stores, groups, sizes, formulas),
        [reduced[group[0]] for group in groups] or [False],
    )

    views = [view for store in stores for view in (store.view, store.formula.view)]
    only_moves = all(views) and len({store.formula.dtype.itemsize for store in stores}) == 1
    in_runs = all(view and view.strides[-1].elements == 1 for view in views)
    words = max(stores[0].formula.dtype.itemsize // 4, 1) if only_moves and not in_runs else 1
    if words > 1:
        stores, reduced = _in_words(stores, words, formulas), [*reduced, False]

    sorter, alike = _Sorter(sizes), dict[Dims, list[Store]]()
    for store in stores:
        kept = tuple(1 if is_reduced else size for size, is_reduced in zip(store.sizes, reduced, strict=True))
        alike.setdefault(sorter.kind(kept, [store.formula]), []).append(store)
    nests = tuple(_nest(kept, found, reduced, sizes) for kept, found in alike.items())
    roles = _roles(stores, reduced, any_order)
    one_way = all(len({sweep.sizes for sweep in nest.sweeps} - {nest.sizes}) < 2 for nest in nests)
    along = None if not any(reduced) else COLUMN if reduced[-1] else ROW
    return Loops(roles, along, nests, one_way and LAYER not in roles, words, backwards)


def emptied(loops: Loops) -> Loops:
    """For outputs with no elements: one flat run of none, with the first piece of each."""

    def flat(view: View) -> View:
        return View(view.tensor, 0, (Stride(1, 1),))

    pieces = {store.view.tensor: store for sweep in reversed(loops.sweeps) for store in sweep.stores}
    roots = Formulas().rewritten([store.formula for store in pieces.values()], flat)
    stores = tuple(
        Store(root, flat(store.view), (0,)) for root, store in zip(roots, pieces.values(), strict=True)
    )
    return Loops((COLUMN,), None, (Nest((0,), (Sweep((0,), stores=stores),)),), True, loops.words)
