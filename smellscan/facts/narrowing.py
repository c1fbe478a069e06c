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


def path_of(values: Sequence[AnyValue], value_id: Id) -> str:
    """How the source spells a name, attribute chain or constant subscript; else empty."""
    value = values[value_id]
    if isinstance(value, (Local, Outer, Bound)):
        return value.name
    if isinstance(value, Attr):
        base = path_of(values, value.base)
        return base and f"{base}.{value.name}"
    if isinstance(value, Subscript):
        index = values[value.index]
        base = path_of(values, value.base) if isinstance(index, Const) else ""
        return f"{base}[{index.value!r}]" if base and isinstance(index, Const) else ""
    return ""


def tail_of(values: Sequence[AnyValue], value: AnyValue) -> object:
    """The last name or key of a path, by which reads cheaply rule out that it is refined."""
    if isinstance(value, Subscript):
        return getattr(values[value.index], "value", None)
    return getattr(value, "name", None)


def assume(builder: Builder, test: Id, holds: bool, kind: Within = Within.TEST) -> None:
    """Enter the code that runs when the truth of `test` is `holds`."""
    builder.enter(kind, test, holds)
    _refine(builder, test, holds)


def _refine(builder: Builder, test: Id, holds: bool) -> None:
    values = builder.values
    value = values[test]
    if isinstance(value, Unary) and value.op == "not":
        _refine(builder, value.operand, not holds)
        return
    if isinstance(value, Logical) and (value.op == "and") == holds:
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
    if isinstance(value, (Local, Outer, Bound, Attr, Subscript)):
        path = path_of(values, test)
        if path and path != "self":
            yield path, test
        if isinstance(value, Bound):
            inner = (value.value,)
        elif isinstance(value, Local) and follow:
            bound = values[value.value]
            if isinstance(bound, Bound) and _is_test(values, bound.value):
                yield from _subjects(values, bound.value, follow=False)
        elif isinstance(value, Attr) and value.name == "__class__":
            inner = (value.base,)
    elif isinstance(value, Call):
        yield from _call_subjects(values, value)
    elif isinstance(value, (Compare, Logical)):
        inner = value.operands
    elif isinstance(value, Unary):
        inner = (value.operand,)
    elif isinstance(value, Matches):
        inner = (value.subject,)
    elif isinstance(value, Await):
        inner = (value.value,)
    for operand in inner:
        if operand != NONE:
            yield from _subjects(values, operand, follow)


def _call_subjects(values: Sequence[AnyValue], call: Call) -> Iterator[tuple[str, Id]]:
    func = values[call.func]
    if isinstance(func, Outer) and func.name in ("isinstance", "issubclass", "hasattr"):
        path = path_of(values, call.args[0]) if call.args else ""
        if path:
            yield path, call.args[0]
        return
    if isinstance(func, Attr) and not call.args:
        yield from _subjects(values, func.base, follow=False)
    for argument in call.args[:2]:
        yield from _subjects(values, argument, follow=False)


def _is_test(values: Sequence[AnyValue], value_id: Id) -> bool:
    value = values[value_id]
    if isinstance(value, Call):
        name = getattr(values[value.func], "name", "")
        return name.lstrip("_").startswith(("is", "has", "match", "fullmatch"))
    return isinstance(value, (Compare, Logical)) or (isinstance(value, Unary) and value.op == "not")
