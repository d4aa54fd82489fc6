"""Finds the loops that only repeat one vector instruction, so that each is printed once, as a function."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, fields, is_dataclass, replace

from tiling.kernel import program as ir
from tiling.kernel.expr import CORE, CORES, Expr, Scalar, substitute, var, walk

_PARAMETER = ir.Buffer("parameter", "VECIN", 1, 0)


@dataclass(frozen=True)
class Outlined(ir.For):
    """A loop, and the body of a function that does the same.

    The body names its tensors and scalars as the keys of these mappings do. Their values are the caller's.
    """

    stem: str = ""
    function: ir.Block = ()
    tensors: tuple[tuple[str, ir.Ref], ...] = ()
    scalars: tuple[tuple[str, Expr], ...] = ()


def _read(value: object) -> Iterator[Expr]:
    """The variables and fields in a statement itself, without those of its blocks."""
    if isinstance(value, Expr):
        yield from (part for part in walk(value) if part.op in ("var", "field"))
    elif isinstance(value, tuple):
        yield from (leaf for item in value for leaf in _read(item))
    elif is_dataclass(value) and not isinstance(value, ir.Local | ir.Tensor):
        own = (field.name for field in fields(value) if field.name not in ("body", "then", "otherwise"))
        yield from (leaf for name in own for leaf in _read(getattr(value, name)))


def _written(block: Iterable[ir.Statement]) -> set[Expr]:
    return {var(each.name) for each in ir.walk(block) if isinstance(each, ir.Let | ir.For | ir.GetValue)}


def _blocks(statement: ir.Statement) -> dict[str, ir.Block]:
    return {
        name: getattr(statement, name) for name in ("body", "then", "otherwise") if hasattr(statement, name)
    }


def _with(statement: ir.Statement, blocks: Mapping[str, ir.Block]) -> ir.Statement:
    return replace(statement, **blocks)  # type: ignore[arg-type]


def _needed(block: ir.Block) -> Iterator[Expr]:
    for statement in block:
        if isinstance(statement, Outlined):
            yield from (leaf for _, leaf in statement.scalars)
        else:
            yield from _read(statement)
            yield from (leaf for inner in _blocks(statement).values() for leaf in _needed(inner))


def _without(block: ir.Block, unread: Set[Expr]) -> ir.Block:
    return tuple(
        each
        if isinstance(each, Outlined)
        else _with(each, {name: _without(inner, unread) for name, inner in _blocks(each).items()})
        for each in block
        if not (isinstance(each, ir.Let) and var(each.name) in unread)
    )


def _escaping(block: ir.Block, visible: frozenset[Expr]) -> Iterator[Expr]:
    """A program has one flat scope. These variables are read outside the block that declares them."""
    for statement in block:
        yield from (leaf for leaf in _read(statement) if leaf not in visible)
        if isinstance(statement, ir.Let | ir.GetValue):
            visible |= {var(statement.name)}
        counter = {var(statement.name)} if isinstance(statement, ir.For) else set()
        for inner in _blocks(statement).values():
            yield from _escaping(inner, visible | counter)


def outlined(phases: tuple[ir.Block, ...]) -> list[ir.Block]:
    """The same phases, in which those loops are `Outlined`."""
    escaping = frozenset(_escaping(sum(phases, ()), frozenset()))
    visible = frozenset(var(each.name) for phase in phases for each in phase if isinstance(each, ir.Let))
    result = [_block(phase, {}, escaping | visible) for phase in phases]
    # What only those loops read is now declared in their functions.
    declared, dropped = _written(sum(phases, ())), set[Expr]()
    while (unread := declared - set(_needed(sum(result, ())))) != dropped:
        result, dropped = [_without(phase, unread) for phase in result], unread
    return result


def _block(block: ir.Block, known: Mapping[Expr, ir.Let], outer: frozenset[Expr]) -> ir.Block:
    """`known` has the declarations that still hold. A function may not write a variable of `outer`."""
    result = []
    for statement in block:
        written = _written([statement])
        after = {name: let for name, let in known.items() if not written & {name, *_read(let)}}
        if isinstance(statement, ir.For) and not written & outer and (found := _outline(statement, after)):
            statement = found
        elif blocks := _blocks(statement):
            inside = (
                {} if isinstance(statement, ir.Stage) else after if isinstance(statement, ir.For) else known
            )
            around = outer | ({var(statement.name)} if isinstance(statement, ir.For) else set())
            statement = _with(
                statement, {name: _block(each, inside, around) for name, each in blocks.items()}
            )
        elif isinstance(statement, ir.Let | ir.GetValue):
            outer |= written
            leaves = set(_read(statement))
            is_derived = (
                leaves and not leaves & {*written, CORE, CORES} and all(x.op == "var" for x in leaves)
            )
            if isinstance(statement, ir.Let) and statement.declares and is_derived:
                after[var(statement.name)] = statement
        result.append(statement)
        known = after
    return tuple(result)


def _outline(loop: ir.For, known: Mapping[Expr, ir.Let]) -> Outlined | None:
    inside = list(ir.walk([loop]))
    calls = [each for each in inside if isinstance(each, ir.Call)]
    plain = (isinstance(each, ir.For | ir.Let | ir.Call) or each == ir.Sync("V", "V") for each in inside)
    if len(calls) != 1 or not calls[0].repeat or not all(plain):
        return None
    # The function works out for itself what was declared for it, and takes the rest as parameters.
    needed, lets = [leaf for each in inside for leaf in _read(each)], list[ir.Statement]()
    for name, let in reversed(list(known.items())):
        if name in needed:
            lets.insert(0, let)
            needed[:0] = _read(let)
    own = _written([*lets, loop])
    leaves = [leaf for leaf in dict.fromkeys(needed) if leaf not in own]
    names = [leaf.args[0] for leaf in leaves]
    if any(len(leaf.args) > 1 or leaf in (CORE, CORES) for leaf in leaves) or len(
        {*map(var, names)} - own
    ) < len(names):
        return None

    (call,) = calls
    refs = [call.dst, *(arg for arg in call.args if isinstance(arg, ir.Ref))]
    roles = ["dst", *(f"src{number}" if len(refs) > 2 else "src" for number in range(len(refs) - 1))]
    unused = iter(roles)

    def local(value: object) -> object:
        """With parameters in place of the caller's buffers and fields."""
        if isinstance(value, Expr):
            return _without_fields(value)
        if isinstance(value, ir.Ref):
            return replace(
                value, base=ir.Local(next(unused), _PARAMETER), offset=_without_fields(value.offset)
            )
        if isinstance(value, tuple):
            return tuple(map(local, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{field.name: local(getattr(value, field.name)) for field in fields(value)}
            )
        return value

    copy = local(loop)
    assert isinstance(copy, ir.For)
    stem = call.name + ("ByRows" if any(isinstance(each, ir.For) for each in loop.body) else "InBatches")
    tensors, scalars = tuple(zip(roles, refs, strict=True)), tuple(sorted(zip(names, leaves, strict=True)))
    return Outlined(loop.name, loop.count, loop.body, loop.independent, stem, (*lets, copy), tensors, scalars)


def _without_fields(value: Scalar) -> Scalar:
    result: Scalar = substitute(value, lambda part: var(part.args[0]) if part.op == "field" else part)
    return result
