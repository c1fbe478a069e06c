"""Records what a test shows about the names and paths that it mentions."""

from collections.abc import Iterator, Sequence

from smellscan.facts.builder import Builder
from smellscan.facts.model import Within
from smellscan.facts.values import (
    NONE,
    AnyValue,
    Attr,
    Await,
    Bound,
    Call,
    Compare,
    Const,
    Id,
    Local,
    Logical,
    Matches,
    Outer,
    Subscript,
    Tested,
    Unary,
)

_PATHS = frozenset({Local, Outer, Bound, Attr, Subscript})


def path_of(values: Sequence[AnyValue], value_id: Id) -> str:
    """How the source spells a name, attribute chain or constant subscript; else empty."""
    value = values[value_id]
    if type(value) is Local or type(value) is Outer or type(value) is Bound:
        return value.name
    if type(value) is Attr:
        base = path_of(values, value.base)
        return base and f"{base}.{value.name}"
    if type(value) is Subscript:
        index = values[value.index]
        base = path_of(values, value.base) if type(index) is Const else ""
        return f"{base}[{index.value!r}]" if base and type(index) is Const else ""
    return ""


def tail_of(values: Sequence[AnyValue], value: AnyValue) -> object:
    """The last name or key of a path, by which reads cheaply rule out that it is refined."""
    if type(value) is Subscript:
        return getattr(values[value.index], "value", None)
    return getattr(value, "name", None)


def assume(builder: Builder, test: Id, holds: bool, kind: Within = Within.TEST) -> None:
    """Enter the code that runs when the truth of `test` is `holds`."""
    builder.enter(kind, test, holds)
    _refine(builder, test, holds)


def _refine(builder: Builder, test: Id, holds: bool) -> None:
    values = builder.values
    value = values[test]
    if type(value) is Unary and value.op == "not":
        _refine(builder, value.operand, not holds)
        return
    if type(value) is Logical and (value.op == "and") == holds:
        for operand in value.operands:
            _refine(builder, operand, holds)
        return
    for path, subject in dict(_subjects(values, test, follow=True)).items():
        read = values[subject]
        if isinstance(read, (Local, Bound)) and path in builder.reaching:
            tested = Tested(*builder.beside(read), builder.reaching[path], test, holds, path)
            builder.reaching[path] = builder.add(tested)
        else:
            known = builder.reaching.get("." + path, subject)
            tested = Tested(*builder.beside(read), known, test, holds, path)
            builder.reach_path(path, tail_of(values, read), builder.add(tested))


def _subjects(values: Sequence[AnyValue], test: Id, follow: bool) -> Iterator[tuple[str, Id]]:
    """The paths that a test is about. `follow` looks through a name that holds a test's result."""
    value = values[test]
    inner: Sequence[Id] = ()
    if type(value) is Const:
        return
    if type(value) in _PATHS:
        path = path_of(values, test)
        if path and path != "self":
            yield path, test
        if type(value) is Bound:
            inner = (value.value,)
        elif type(value) is Local and follow:
            bound = values[value.value]
            if type(bound) is Bound and _is_test(values, bound.value):
                yield from _subjects(values, bound.value, follow=False)
        elif type(value) is Attr and value.name == "__class__":
            inner = (value.base,)
    elif type(value) is Call:
        yield from _call_subjects(values, value)
    elif isinstance(value, (Compare, Logical)):
        inner = value.operands
    elif type(value) is Unary:
        inner = (value.operand,)
    elif type(value) is Matches:
        inner = (value.subject,)
    elif type(value) is Await:
        inner = (value.value,)
    for operand in inner:
        if operand != NONE:
            yield from _subjects(values, operand, follow)


def _call_subjects(values: Sequence[AnyValue], call: Call) -> Iterator[tuple[str, Id]]:
    func = values[call.func]
    if type(func) is Outer and func.name in ("isinstance", "issubclass", "hasattr"):
        path = path_of(values, call.args[0]) if call.args else ""
        if path:
            yield path, call.args[0]
        return
    if type(func) is Attr and not call.args:
        yield from _subjects(values, func.base, follow=False)
    for argument in call.args[:2]:
        yield from _subjects(values, argument, follow=False)


def _is_test(values: Sequence[AnyValue], value_id: Id) -> bool:
    value = values[value_id]
    if type(value) is Call:
        name = getattr(values[value.func], "name", "")
        return name.lstrip("_").startswith(("is", "has", "match", "fullmatch"))
    return isinstance(value, (Compare, Logical)) or (type(value) is Unary and value.op == "not")
