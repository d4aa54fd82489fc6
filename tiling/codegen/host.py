"""Host functions as C++: which shapes each serves, its outputs' shapes, and a function for each candidate.

These know nothing of the framework, so an operator's project and a bundle print them alike.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tiling.codegen.arithmetic import Arithmetic
from tiling.codegen.lines import braces, indented, plain, words
from tiling.codegen.names import pascal, unused_name
from tiling.codegen.scalars import AND
from tiling.codegen.traces import Trace, parts
from tiling.core.dtypes import FLOAT32
from tiling.core.findings import plural
from tiling.core.integers import Number
from tiling.kernel.arithmetic import rounded
from tiling.kernel.expr import Expr, Scalar, substitute
from tiling.ops.traced import CORES, CUBE_CORES, UB_BYTES, Candidate, Derivation, Host
from tiling.structs.layout import Field, Struct, int_range

CHIP = {CORES: "chip.cores", UB_BYTES: "chip.ubBytes", CUBE_CORES: "chip.cubeCores"}


class Function(NamedTuple):
    name: str
    about: str
    returns: str
    parameters: str
    body: tuple[str, ...]


class Target(NamedTuple):
    """Where a candidate's tiling goes: its key, and the struct with the value of each field."""

    candidate: Candidate
    key: int
    struct_name: str
    struct: Struct
    values: Mapping[str, object]


class Attribute(NamedTuple):
    name: str
    kind: str  # as the operator's definition calls its type
    default: int | float

    @property
    def ctype(self) -> str:
        return "int64_t" if self.kind == "Int" else "float"

    @property
    def literal(self) -> str:
        return Arithmetic({}, {}, ()).code(self.default)


def attribute_list(each_host: Sequence[Mapping[str, int | float]]) -> list[Attribute]:
    """One is a float if any host function takes it as that, unless a float would change a whole number."""
    found = []
    for name in each_host[0]:
        values = [attributes[name] for attributes in each_host]
        whole = [value for value in values if isinstance(value, int)]
        if whole and (len(whole) == len(values) or rounded(whole[0], FLOAT32) != whole[0]):
            found.append(Attribute(name, "Int", whole[0]))
        else:
            found.append(Attribute(name, "Float", float(values[0])))
    return found


class Functions:
    """The functions of one file. Equal ones are printed once."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], Function] = {}
        self._names: set[str] = set()

    def __iter__(self) -> Iterator[Function]:
        return iter(self._known.values())

    def call(
        self, stem: str, about: str, returns: str, offered: Mapping[str, str], body: Sequence[str]
    ) -> str:
        """Adds a function that takes those of the offered parameters which it uses, and gives its call."""
        used = words(body)
        taken = {name: ctype for name, ctype in offered.items() if name in used}
        shape = returns, ", ".join(f"{ctype} {name}" for name, ctype in taken.items()), tuple(body)
        if shape not in self._known:
            self._known[shape] = Function(name := unused_name(stem, self._names), about, *shape)
            self._names.add(name)
        return f"{self._known[shape].name}({', '.join(taken)})"


def pattern(trace: Trace, dtypes: bool = False) -> str:
    """For people, such as `float16[*, *], float16[1, *]`."""
    shown = []
    for dims, spec in zip(trace.host.sizes.inputs, trace.inputs, strict=True):
        sizes = ", ".join("1" if size == 1 else "*" for size in dims)
        shown.append(
            spec.dtype * dtypes + (f"[{sizes}]" if trace.lead is None else "[...]" if dims else "[]")
        )
    return ", ".join([*shown[:6], *["..."] * (len(shown) > 6)]) or "no input"


def has_pattern(trace: Trace) -> str:
    """A test of the inputs' ranks, and of the sizes that were planned as 1."""
    shapes = [
        "Dims" + braces("1" if size == 1 else "ANY" for size in dims) for dims in trace.host.sizes.inputs
    ]
    return f"HasPattern(shapes, {listed('Shapes', shapes)})"


def listed(vector: str, items: Sequence[str]) -> str:
    is_repeated = len(items) > 2 and len(set(items)) == 1
    return f"{vector}({len(items)}, {items[0]})" if is_repeated else vector + braces(items)


def depends_on_chip(condition: Expr) -> bool:
    return any(part in CHIP for part in parts([condition]))


class HostCode:
    """`shapes` gets the functions that shape inference needs too, and `tilings` the rest."""

    def __init__(self, attrs_type: str = "Attrs") -> None:
        self.shapes, self.inference, self.tilings = Functions(), Functions(), Functions()
        self.constants: dict[str, int] = {}
        self.attrs_type = attrs_type

    @property
    def words(self) -> set[str]:
        """Those that the functions use, so that a file holds only the helpers that it needs."""
        every = (self.shapes, self.inference, self.tilings)
        return words(line for functions in every for function in functions for line in function.body)

    def mentions(self, member: str) -> bool:
        return any(f".{member}" in line for function in self.tilings for line in function.body)

    @property
    def offered(self) -> dict[str, str]:
        return {"shapes": "const Shapes&", "chip": "const Chip&", "attrs": f"const {self.attrs_type}&"}

    def _printer(
        self, trace: Trace, roots: Sequence[Scalar], names: Mapping[Expr, str] | None = None
    ) -> Arithmetic:
        sizes = {
            size: f"shapes[{index}][{axis}]" if trace.lead is None else f"ElementsOf(shapes[{index}])"
            for size, (index, axis) in trace.places.items()
        }
        printer = Arithmetic(sizes | CHIP, names or {}, roots)
        printer.constants = self.constants
        return printer

    def _all_of(self, trace: Trace, first: Sequence[str], conditions: Sequence[Expr]) -> list[str]:
        """Each is tested only if those before it hold, since it may divide by what they bound."""
        printer, lines, tests = self._printer(trace, conditions), list[str](), list(first)
        for condition in conditions:
            text = printer.condition(condition).at(AND)
            if declarations := printer.declarations():
                lines += [f"if (!({' && '.join(tests)})) {{", "    return false;", "}"] if tests else []
                lines, tests = lines + declarations, []
            tests.append(text)
        return [*lines, f"return {' && '.join(tests)};"]

    def serves(self, trace: Trace) -> str:
        """A test of the inputs' shapes: whether the trace's outputs and kernels are right for them."""
        inputs, about = trace.host.sizes.inputs, f"Whether these are the shapes {pattern(trace)}"
        if (lead := trace.lead) is not None:
            tests = [f"shapes.size() == {len(inputs)}"]
            tests += [
                f"shapes[{index}] == shapes[{lead}]" if dims else f"IsSingle(shapes[{index}], shapes[{lead}])"
                for index, dims in enumerate(inputs)
                if index != lead
            ]
            about = "Whether each input has the outputs' shape" + ", or is a single element" * (() in inputs)
            conditions = [each for each in trace.required if not all(x in trace.places for x in each.args)]
        else:
            tests, conditions = [has_pattern(trace)], trace.required
            about += ", with sizes that go together" * bool(conditions)
        conditions = [each for each in conditions if not depends_on_chip(each)]
        return self.shapes.call(
            "Serves", f"{about}.", "bool", self.offered, self._all_of(trace, tests, conditions)
        )

    def suits(self, trace: Trace, as_planned: bool) -> list[str]:
        """The further tests before its tiling: those of the chip, and whether the planner would take it."""
        conditions = [*filter(depends_on_chip, trace.required), *trace.preferred * as_planned]
        if not conditions:
            return []
        about = (
            "Whether no other kernel suits these sizes better."
            if as_planned
            else "Whether the chip has the room."
        )
        return [self.tilings.call("Suits", about, "bool", self.offered, self._all_of(trace, [], conditions))]

    def outputs(self, trace: Trace) -> str:
        """The code for the outputs' shapes."""
        shapes = [dims for dims, _ in trace.host.outputs]
        if trace.lead is not None:
            return f"Shapes({len(shapes)}, shapes[{trace.lead}])"
        printer = self._printer(trace, [size for dims in shapes for size in dims])
        result = "Shapes" + braces("Dims" + braces(map(printer.code, dims)) for dims in shapes)
        if not (lines := printer.declarations()):
            return result
        about = f"For the shapes {pattern(trace)}."
        return self.inference.call("OutputsOf", about, "Shapes", self.offered, [*lines, f"return {result};"])

    def tiling(self, trace: Trace, target: Target, stem: str, compared: bool) -> str:
        """A call that gives one candidate's tiling, with its cycles if it is `compared` with others."""
        host, (candidate, key, struct_name, struct, values) = trace.host, target
        variant, stores = candidate.variant, list(_stores("tiling.data", Field("", struct), values))
        workspace = substitute(
            variant.workspace, lambda part: candidate.values[part.args[0]] if part.op == "field" else part
        )
        launch = {"blockDim": candidate.split.block_dim, "workspaceBytes": workspace}
        launch |= {"cycles": candidate.cycles} if compared else {}
        named = {
            value: path.rpartition(".")[2]
            for path, _, value in stores
            if isinstance(value, Expr) and "[" not in path
        }
        roots = [candidate.fits, *(value for _, _, value in stores), *launch.values()]
        shared = {
            part
            for whole in parts(roots)
            for part in whole.args
            if isinstance(part, Expr) and part.op != "var"
        }
        # A value that is only stored needs no variable.
        names = {each: name for each, name in (named | host.names).items() if each in shared}
        printer = self._printer(trace, roots, names)

        lines, result = [], f"Tiling<{struct_name}>"
        if candidate.fits is not True:
            refusal = [f"if ({printer.negation(candidate.fits).code}) {{", "    return {};", "}"]
            lines = [*printer.declarations(), *refusal]
        setting = [f"{result} tiling({key});"]
        setting += [f"tiling.{name} = {printer.code(value)};" for name, value in launch.items() if value != 0]
        setting += ["tiling.usesWorkspace = true;"] * (variant.program.tensors[-1].role == "workspace")
        setting += ["tiling.syncsCores = true;"] * (len(variant.program.phases) > 1)
        for path, ctype, value in stores:
            name = path.removeprefix("tiling.data.")
            setting += _store(printer, path, ctype, f"attrs.{name}" if name in host.attributes else value)
        setting += _derived(host, host.derivation) if host.derivation else []
        body = [*lines, *printer.declarations(), "", *setting, "return tiling;"]
        title = variant.title or "the kernel"
        about = f"{title[0].upper()}{title[1:]}, with {plural(variant.buffering, 'buffer')} to a queue."
        return self.tilings.call(f"Tile{stem}", plain(about), result, self.offered, body[not body[0] :])

    def choice(self, trace: Trace, targets: Sequence[Target], stem: str) -> str:
        """A call that puts the tiling with the fewest cycles into the framework's context."""
        names = candidate_names([target.candidate for target in targets])
        calls = [
            self.tiling(trace, target, stem + name, len(names) > 1)
            for name, target in zip(names, targets, strict=True)
        ]
        if len(calls) == 1:
            return f"Apply(context, {calls[0]})"
        names = [name[0].lower() + name[1:] for name in names]
        body = [f"const auto {name} = {call};" for name, call in zip(names, calls, strict=True)]
        body.append(f"const int64_t fewest = std::min({braces(f'{name}.Cost()' for name in names)});")
        for name in names[:-1]:
            body += [f"if ({name}.Cost() == fewest) {{", f"    return Apply(context, {name});", "}"]
        body.append(f"return Apply(context, {names[-1]});")
        about = f"Takes the kernel with the fewest cycles for {pattern(trace, dtypes=True)}."
        offered = {"context": "gert::TilingContext*"} | self.offered
        return self.tilings.call(f"Choose{stem}", about, "ge::graphStatus", offered, body)


def candidate_names(candidates: Sequence[Candidate]) -> list[str]:
    """Such as RowInUbSingleBuffer. A lone candidate needs none."""
    names: list[str] = []
    titles = [candidate.variant.title for candidate in candidates]
    for candidate, title in zip(candidates, titles, strict=True):
        name = title_name(title) or "Kernel"
        name += "SingleBuffer" * (titles.count(title) > 1 and candidate.variant.buffering == 1)
        names.append(unused_name(name, names))
    return names if len(names) > 1 else [""]


def title_name(title: str) -> str:
    return pascal("_".join("".join(filter(str.isalnum, word)) for word in title.lower().split()))


def _derived(host: Host, derivation: Derivation) -> list[str]:
    """The planner had the attributes as doubles, so its own fields serve while those are unchanged."""
    attributes = attribute_list([host.attributes])
    lines = [*(f"const double {each.name} = attrs.{each.name};" for each in attributes), *derivation.lines]
    lines.append(f"tiling.fits = {derivation.is_valid};")
    lines += [f"tiling.data.{name} = static_cast<float>({code});" for name, code in derivation.fields.items()]
    changed = " || ".join(f"attrs.{each.name} != {each.literal}" for each in attributes)
    return [f"if ({changed}) {{", *indented(lines), "}"]


def _stores(path: str, field: Field, value: object) -> Iterator[tuple[str, str, Number]]:
    """Each number of a field, with its place and its type."""
    if field.dims:
        assert isinstance(value, Sequence)
        for index, item in enumerate(value):
            yield from _stores(f"{path}[{index}]", Field("", field.type, field.dims[1:]), item)
    elif isinstance(field.type, Struct):
        assert isinstance(value, Mapping)
        for member in field.type.fields:
            yield from _stores(f"{path}.{member.name}", member, value[member.name])
    else:
        yield path, field.type, value


def _store(printer: Arithmetic, path: str, ctype: str, value: Number) -> list[str]:
    """The struct starts as zeros. A value that its field cannot hold spoils the tiling."""
    if isinstance(value, str | Expr):
        code = value if isinstance(value, str) else printer.code(value)
        if int_range(ctype) and (ctype != "int64_t" or isinstance(value, str)):
            return [f"tiling.Narrow({path}, {code});"]
        is_cast = ctype != "int64_t" and (isinstance(value, Expr) or ctype != "float")
        return [f"{path} = {f'static_cast<{ctype}>({code})' if is_cast else code};"]
    if ctype == "half":  # the host has no such type, so the field holds its bits
        value = int.from_bytes(Struct("", (Field("bits", ctype),)).pack({"bits": value}), "little")
    elif ctype in ("float", "double"):
        value = float(value)
    code = printer.literal(value, ctype == "double").code
    return [] if code == "0" and path.endswith("]") else [f"{path} = {code};"]
