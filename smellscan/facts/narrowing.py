"""Records what a test shows about the names and paths that it mentions."""

from collections.abc import Sequence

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


def assume_past(builder: Builder, key: str, start: Id, test: Id, holds: bool, call: Id) -> None:
    """Keep what a branch knew at its `start`, for the case that the other's last call leaves."""
    known, path = builder.reaching.get(key, NONE), key.removeprefix(".")
    place = builder.beside(builder.values[start])
    while known == NONE and type(tested := builder.values[start]) is Tested:
        start = tested.value  # back to the read of a path of which nothing else is known
    value = start if known == NONE else known
    builder.reaching[key] = builder.add(Tested(*place, value, test, holds, path, call))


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
    subjects = builder.subjects.get(test)
    if subjects is None:
        subjects = builder.subjects[test] = {}
        _add_subjects(subjects, builder, test, follow=True)
    for path, subject in subjects.items():
        read = values[subject]
        is_local = (type(read) is Local or type(read) is Bound) and path in builder.reaching
        known = builder.reaching[path] if is_local else builder.reaching.get("." + path, subject)
        line, col, end_line, end_col, context = builder.beside(read)
        tested = builder.add(
            Tested(line, col, end_line, end_col, context, known, test, holds, path)
        )
        if is_local:
            builder.reaching[path] = tested
        else:
            builder.reach_path(path, tail_of(values, read), tested)


def _add_subjects(found: dict[str, Id], builder: Builder, test: Id, follow: bool) -> None:
    """The paths that a test is about. `follow` looks through a name that holds a test's result."""
    values = builder.values
    value = values[test]
    inner: Sequence[Id] = ()
    if type(value) in _PATHS:
        path = path_of(values, test)
        if path and path != builder.instance:
            found[path] = test
        if type(value) is Bound:
            inner = (value.value,)
        elif type(value) is Local and follow:
            bound = values[value.value]
            if type(bound) is Bound and _is_test(values, bound.value):
                _add_subjects(found, builder, bound.value, follow=False)
        elif type(value) is Attr and value.name == "__class__":
            inner = (value.base,)
    elif type(value) is Compare or type(value) is Logical:
        inner = value.operands
    elif type(value) is Call:
        _add_call_subjects(found, builder, value)
    elif type(value) is Unary:
        inner = (value.operand,)
    elif type(value) is Matches:
        inner = (value.subject,)
    elif type(value) is Await:
        inner = (value.value,)
    for operand in inner:
        if operand != NONE:
            _add_subjects(found, builder, operand, follow)


def _add_call_subjects(found: dict[str, Id], builder: Builder, call: Call) -> None:
    values = builder.values
    func = values[call.func]
    if type(func) is Outer and func.name in ("isinstance", "issubclass", "hasattr"):
        path = path_of(values, call.args[0]) if call.args else ""
        if path:
            found[path] = call.args[0]
        return
    if type(func) is Attr and not call.args:
        _add_subjects(found, builder, func.base, follow=False)
    for argument in call.args[:2]:
        _add_subjects(found, builder, argument, follow=False)


def _is_test(values: Sequence[AnyValue], value_id: Id) -> bool:
    value = values[value_id]
    return type(value) in (Call, Compare, Logical) or (type(value) is Unary and value.op == "not")
