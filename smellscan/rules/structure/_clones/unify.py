"""Matches the expressions of a helper against those of a block, and so finds the arguments."""

from collections.abc import Iterator, Sequence

from smellscan.dataflow.uses import operand_slots
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.imports import absolute_name
from smellscan.program.store.scope import Scope

# The kinds of value that can match, each with the field that must be equal beside its operands.
_LABELS: dict[type, str] = {
    **dict.fromkeys((v.Subscript, v.Slice, v.Call, v.Starred, v.Await), ""),
    **dict.fromkeys((v.DictDisplay, v.FString, v.Choice), ""),
    **dict.fromkeys((v.Opaque, v.Display, v.Comprehension), "kind"),
    **dict.fromkeys((v.Attr, v.Keyword), "name"),
    **dict.fromkeys((v.Element, v.Entered), "is_async"),
    **dict.fromkeys((v.Binary, v.Unary, v.Logical), "op"),
    v.Formatted: "conversion",
    v.Compare: "ops",
}
_DEEPEST = 80  # an expression nested further matches nothing


def _written_in(value: v.AnyValue) -> list[Id]:
    """The operands, after a comprehension's loops and before the format of an f-string's part."""
    loops = value.loops if type(value) is v.Comprehension else []
    spec = [value.spec] if type(value) is v.Formatted else []
    return [*loops, *operand_slots(value), *spec]


def parts_of(scope: Scope, value_id: Id) -> Iterator[Id]:
    """An expression and all those inside it, outermost first."""
    pending = [value_id]
    while pending:
        if (part := pending.pop()) != NONE:
            yield part
            pending += reversed(_written_in(scope.values[part]))


def spelling(scope: Scope, value_id: Id) -> str:
    """The text of an expression or target, on one line."""
    value = scope.values[value_id]
    if type(value) is v.Bound:
        return value.name
    return scope.path(value_id) or " ".join(map(str.strip, scope.source(value_id).split("\n")))


class Unifier:
    """What the helper's names stand for in the block, as far as the two have been compared."""

    def __init__(self, helper: Scope, site: Scope) -> None:
        self._helper, self._site = helper, site
        self._parameters = {parameter.name for parameter in helper.header.parameters}
        self.meanings: dict[str, Id] = {}  # a name of the helper to an expression of the site
        self.arguments: dict[str, Id] = {}
        self.written: set[str] = set()  # names of the site

    def fork(self) -> "Unifier":
        """A copy, for a comparison that may fail."""
        copy = Unifier(self._helper, self._site)
        copy.meanings, copy.arguments = dict(self.meanings), dict(self.arguments)
        copy.written = set(self.written)
        return copy

    def all_same(self, mine: Sequence[Id], theirs: Sequence[Id], depth: int = 0) -> bool:
        """`same` for each pair."""
        return len(mine) == len(theirs) and all(
            self.same(one, other, depth) for one, other in zip(mine, theirs, strict=True)
        )

    def same(self, mine: Id, theirs: Id, depth: int = 0) -> bool:
        """Whether an expression or target of the helper is one of the site."""
        if NONE in (mine, theirs) or depth > _DEEPEST:
            return mine == theirs == NONE
        value, other = self._helper.values[mine], self._site.values[theirs]
        if type(value) is v.Bound:
            return self._write(value.name, theirs)
        if known := _outside_meaning(self._helper, mine):
            is_near = self._helper.module is self._site.module
            if is_near and type(value) is type(other) is v.Outer and value.name != other.name:
                return False  # a module keeps two names for two things, whatever their values
            return known == _outside_meaning(self._site, theirs)
        if type(value) is v.Local:
            return self._read(value, theirs, depth)
        if type(value) is not type(other):
            return False
        if type(value) is v.Defined:
            return spelling(self._helper, mine) == spelling(self._site, theirs)
        label = _LABELS.get(type(value))
        if label is None or getattr(value, label, None) != getattr(other, label, None):
            return False
        if type(value) is v.Comprehension:
            return self._same_comprehension(mine, theirs, depth)
        return self.all_same(_written_in(value), _written_in(other), depth + 1)

    def _read(self, read: v.Local, theirs: Id, depth: int) -> bool:
        other = self._site.values[theirs]
        if assigned := _walrus(self._helper, read):
            its = _walrus(self._site, other) if type(other) is v.Local else None
            is_same = its is not None and self.same(assigned.value, its.value, depth + 1)
            return is_same and self._write(read.name, theirs)
        if read.name in self.meanings:
            meant = self.meanings[read.name]
            return meant != NONE and spelling(self._site, meant) == spelling(self._site, theirs)
        if read.name not in self._parameters or type(other) is v.Starred:
            return False
        self.meanings[read.name] = self.arguments[read.name] = theirs
        return self.written.isdisjoint(self._names_in(theirs))

    def _write(self, name: str, theirs: Id) -> bool:
        target = self._site.values[theirs]
        if isinstance(target, (v.Bound, v.Local)):
            self.written.add(target.name)
            for other, meant in self.meanings.items():
                if meant != NONE and target.name in self._names_in(meant):
                    self.meanings[other] = NONE  # what it stood for has changed
        elif not self._site.path(theirs):
            return False
        self.meanings[name] = theirs
        return True

    def _same_comprehension(self, mine: Id, theirs: Id, depth: int) -> bool:
        own, its = _written_in(self._helper.values[mine]), _written_in(self._site.values[theirs])
        if not self.same(own[0], its[0], depth + 1):
            return False
        inner = self.fork()
        variables, its_variables = (
            [at for at, _ in scope.each(range(first, last), v.Bound)]
            for scope, first, last in ((self._helper, own[0], mine), (self._site, its[0], theirs))
        )
        if not inner.all_same([*variables, *own[1:]], [*its_variables, *its[1:]], depth + 1):
            return False
        for name in inner.arguments.keys() - self.arguments.keys():
            self.meanings[name] = self.arguments[name] = inner.arguments[name]
        self.arguments = inner.arguments
        return True

    def _names_in(self, theirs: Id) -> set[str]:
        values = (self._site.values[part] for part in parts_of(self._site, theirs))
        return {value.name for value in values if isinstance(value, (v.Local, v.Bound))}


def _walrus(scope: Scope, read: v.Local) -> v.Bound | None:
    bound = scope.get(read.value, v.Bound)
    return bound if bound and (bound.line, bound.col) == (read.line, read.col) else None


def _outside_meaning(scope: Scope, value_id: Id) -> str:
    """What a literal, an import or a module's name is, in words that any module would share."""
    value = scope.values[value_id]
    if type(value) is v.Const:
        return f"= {value.value!r}"
    if type(value) is v.Attr:
        base = _outside_meaning(scope, value.base) if scope.path(value_id) else ""
        return base and f"{base}.{value.name}"
    if not isinstance(value, (v.Local, v.Outer)):
        return ""
    home: Scope | None = scope
    while home and (value.name not in home.body.bindings or home.kind == "class"):
        home = home.parent
    if home is None:
        return "builtins." + value.name if type(value) is v.Outer else ""
    return _binding_meaning(home, value.name, is_own=home is scope and scope.kind != "module")


def _binding_meaning(home: Scope, name: str, *, is_own: bool) -> str:
    bindings = home.body.bindings[name]
    bound = home.get(bindings[0], v.Bound)
    source = home.values[bound.value] if bound and bound.value != NONE else None
    if type(source) is v.Imported:
        module = absolute_name(home.module, source)
        whole = f"{module}.{source.name}" if source.name else module
        return name if source.binds_root else whole
    if is_own:
        return ""
    is_constant = len(bindings) == 1 and home.kind == "module"
    is_constant = is_constant and not any(name in it.body.outer_writes for it in home.module.scopes)
    if is_constant and type(source) is v.Const:
        return f"= {source.value!r}"
    if is_constant and type(source) is v.Call and source.args:
        return "= " + home.source(source)  # a pattern or logger made in the same way
    return f"{home.full_name}.{name}"
