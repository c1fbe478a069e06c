"""Tests whose outcome is settled by the kinds of their operands."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.dataflow.trace.fields import own_ancestors
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.schema import orms
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, metaclass, subclasses
from smellscan.program.types.inference import observed_type_of, type_of
from smellscan.program.types.model import ClassValue, Instance, without_none
from smellscan.rules.reliability._dead.model import Dead, Spared

_EQUALITIES = ("==", "!=", "in", "not in")
_QUERY_METHODS = ("filter", "where", "having", "exclude", "and_", "or_", "join", "outerjoin")
_ENUM_BASES = ("enum.Enum", "builtins.object")


def settled_tests(program: Program, scope: Scope) -> Iterator[Dead]:
    """`or` after what is always true, and enums that are compared with strings."""
    words = _enum_words(program)
    for at, value in enumerate(scope.values):
        if type(value) is v.Logical and value.op == "or":
            yield from _needless_or(program, scope, value)
        elif (
            type(value) is v.Compare
            and words
            and value.ops[0] in _EQUALITIES
            and len(value.ops) == 1
        ):
            left, right = value.operands
            display = scope.get(right, v.Display)
            yield from _enum_test(program, scope, at, left, display.items if display else [right])
        elif type(value) is v.Matches and words and value.constants:
            yield from _enum_test(program, scope, at, value.subject, value.constants)


def _needless_or(program: Program, scope: Scope, either: v.Logical) -> Iterator[Dead]:
    *earlier, last = either.operands
    for operand in earlier:
        if _is_always_true(program, scope, operand):
            yield Dead(
                scope.head(operand),
                f"`{scope.quote(operand, 40)}` is always true, so `or {scope.quote(last, 40)}` never applies",
                "test the value that it is made from",
            )
            return
    compare = scope.get(earlier[-1], v.Compare)
    if (
        compare
        and compare.ops == ["=="]
        and _text(scope, compare.operands[1])
        and _text(scope, last)
    ):
        is_test = any(
            context.value != NONE and scope.values[context.value] is either
            for context in scope.body.contexts
        )
        if is_test:
            yield Dead(
                scope.head(last),
                f"`or {scope.quote(last, 40)}` compares nothing, so the test is always true",
                f"write `{scope.quote(compare.operands[0], 40)} in (...)`",
            )


def _text(scope: Scope, value_id: Id) -> str:
    literal = scope.get(value_id, v.Const)
    return literal.value if literal and isinstance(literal.value, str) else ""


def _is_always_true(program: Program, scope: Scope, value_id: Id) -> bool:
    """Text that is written out, or a new object of a class that says nothing about its truth."""
    value = scope.values[value_id]
    if type(value) is v.FString:
        return any(_text(scope, part) for part in value.parts)
    if type(value) is not v.Call or not scope.last_name(value_id)[:1].isupper():
        return bool(_text(scope, value_id))
    made = type_of(program, scope, value.func)
    return bool(made) and all(
        type(atom) is ClassValue
        and atom.exact
        and metaclass(program, atom.cls) is None
        and not any(
            "__new__" in own.body.bindings or own.header.decorators
            for own in own_ancestors(program, atom.cls)
        )
        and all(
            isinstance(base, Scope)
            and base.body.bindings.keys().isdisjoint(("__bool__", "__len__"))
            for base in ancestry(program, atom.cls)
        )
        for atom in made
    )


@query(on_cycle=frozenset())
def _enum_words(program: Program) -> frozenset[str]:
    """The names and values of the members of the project's plain enums, in lower case."""
    roots = [cls for cls in program.project.scopes_with("base:Enum") if len(cls.header.bases) == 1]
    words: set[str] = set()
    for cls in (heir for root in roots for heir in (root, *subclasses(program, root))):
        words.update(cls.body.bindings, (_text(cls, at) for at in range(len(cls.values))))
    return frozenset(word.lower() for word in words if word)


def _enum_test(
    program: Program, scope: Scope, at: Id, subject: Id, others: list[Id]
) -> Iterator[Dead]:
    texts = [_text(scope, other) for other in others]
    if not all(texts) or _enum_words(program).isdisjoint(map(str.lower, texts)):
        return
    atoms = without_none(type_of(program, scope, subject))
    enums = [
        atom.cls for atom in atoms if type(atom) is Instance and _is_plain_enum(program, atom.cls)
    ]
    if not enums or len(enums) < len(atoms):
        return
    seen = observed_type_of(program, scope, subject)
    is_also_text = any(
        type(atom) is Instance and atom.cls.full_name == "builtins.str" for atom in seen
    )
    yield Dead(
        scope.head(at),
        f"`{scope.quote(subject, 40)}` is a member of the enum `{enums[0].name}`, which never equals a string",
        "compare it with a member, or compare its `.value`",
        (Evidence(f"`{enums[0].name}` does not derive from `str`", enums[0].name_location),),
        Spared.DEFENSIVE
        if is_also_text or _tries_both(program, scope, at, subject, enums[0])
        else None,
    )


def _is_plain_enum(program: Program, cls: Scope) -> bool:
    own = own_ancestors(program, cls)
    others = [getattr(base, "full_name", "") for base in ancestry(program, cls) if base not in own]
    return tuple(others) == _ENUM_BASES and not any("__eq__" in base.body.bindings for base in own)


def _tries_both(program: Program, scope: Scope, at: Id, subject: Id, enum: Scope) -> bool:
    """Whether the statement also takes the value for a member, or the function asks what it is."""
    statement, path = scope.statement_of(at), scope.path(subject)
    first = scope.body.statements[statement].first_value if statement >= 0 else 0
    line = scope.values[at].line
    nearby = (n for n in range(first, len(scope.values)) if abs(scope.values[n].line - line) <= 1)
    return any(
        scope.last_name(read.base) == enum.name
        or (read.name == "value" and scope.path(read.base) == path)
        for _, read in scope.each(list(nearby), v.Attr)
    ) or any(
        call.args and scope.path(call.args[0]) == path
        for name in ("isinstance", "hasattr")
        for _, call in scope.calls_named(name)
    )


def python_in_queries(program: Program, scope: Scope) -> Iterator[Dead]:
    """Operators that a query's conditions cannot overload, so that Python decides them."""
    index = scope.module.facts.index
    names = [name for name in _QUERY_METHODS if scope.number in index.get("call:" + name, ())]
    given = [
        argument for name in names for _, call in scope.calls_named(name) for argument in call.args
    ]
    given += [call.args[0] for _, call in scope.calls_named("append") if call.args] if names else []
    for at in given:
        value = scope.values[at]
        operator, judged = "", []
        if type(value) is v.Binary:
            given += (value.left, value.right)
        elif type(value) is v.Compare and value.ops[0] in ("is", "is not", "in", "not in"):
            operator, judged = value.ops[0], value.operands[:1]
        elif type(value) is v.Unary and value.op == "not":
            operator, judged = "not", [value.operand]
        elif type(value) is v.Logical:
            operator, judged = value.op, value.operands[:-1]
        if any(orm.is_criterion(program, scope, part) for part in judged for orm in orms(program)):
            method = f"`.{operator.replace(' ', '_')}{'' if ' ' in operator else '_'}(...)`"
            instead = {"and": "`&`", "or": "`|`", "not": "`~`"}.get(operator, method)
            yield Dead(
                scope.head(at),
                f"Python decides the `{operator}` in `{scope.quote(at)}`, so the database never gets this condition",
                f"use {instead}",
            )
