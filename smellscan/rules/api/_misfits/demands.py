"""The places in a scope that need something of a value."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from smellscan.dataflow.uses import Operation, operations
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.schema import Kind, orms
from smellscan.program.calls.callgraph import callees, class_names, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of, type_of, typed_calls
from smellscan.program.types.model import ClassValue, Function, Instance, Type, without_none
from smellscan.rules.api._misfits.needs import (
    OPERATORS,
    SAMPLES,
    ArgumentsTable,
    Need,
    operand_need,
)
from smellscan.rules.api._misfits.validation import field_need, model_made_by

_NEEDS = {"loop": "iterable", "spread": "iterable", "in": "container"}


class Demand(NamedTuple):
    """An operation, and what it needs of one operand."""

    at: Id
    operand: Id
    need: Need
    other: Id = NONE  # an operand on whose type the need rests
    model: Scope | None = None  # the class whose column it is for


def demands(
    program: Program,
    scope: Scope,
    is_wanted: Callable[[Id], bool],
    calls: Iterable[tuple[Id, v.Call, Type]],
) -> Iterator[Demand]:
    """What the language and the libraries need of some operands, whatever the others are.

    `calls` are those of `typed_calls` whose callee may be wanted.
    """
    needs = program.knowledge.load(ArgumentsTable).needs
    listed = operations(program, scope)
    yield from _protocols(scope, listed, needs, is_wanted)
    last = NONE
    for each in listed:
        is_open = each.kind in OPERATORS and each.at != last
        if is_open and _is_constant(scope, each.other) and is_wanted(each.operand):
            last = each.at
            yield _operand(scope, each, _sample_names(plain_type_of(program, scope, each.other)))
    for at, call, callee in calls:
        if callee and type(callee[0]) not in (Function, ClassValue) and is_wanted(call.func):
            yield Demand(at, call.func, needs["call"])
    for demand in (*_unpackings(scope, needs), *_arguments(program, scope, is_wanted)):
        if is_wanted(demand.operand):
            yield demand


def typed_demands(program: Program, scope: Scope) -> Iterator[Demand]:
    """The needs that follow from the type of another operand, or of what is stored to."""
    for each in operations(program, scope):
        left, right = each.operand, each.other
        if (
            each.kind not in OPERATORS
            or not each.is_left
            or any(
                _is_constant(scope, side) or not is_worth_typing(scope, side)
                for side in (left, right)
            )
        ):
            continue
        first = without_none(plain_type_of(program, scope, left))
        if others := _sample_names(first):
            mirrored = Operation(each.at, right, each.kind, left, False)
            yield _operand(scope, mirrored, others)._replace(other=left)
        elif all(isinstance(atom, (Instance, Function)) for atom in first) and (
            others := _sample_names(plain_type_of(program, scope, right))
        ):
            yield _operand(scope, each, others)._replace(other=right)
    yield from _stores(program, scope)
    yield from _columns(program, scope)
    yield from _validated(program, scope)
    if "import:pandas" in scope.module.facts.index:
        yield from _truth_tests(program, scope)


def _protocols(
    scope: Scope,
    listed: Iterable[Operation],
    needs: Mapping[str, Need],
    is_wanted: Callable[[Id], bool],
) -> Iterator[Demand]:
    values: list[Any] = scope.values
    stored = {store.target: store.value for store in scope.body.stores}
    for each in listed:
        at, name = each.at, each.kind
        if each.other != NONE or name == "unpacking" or not is_wanted(each.operand):
            continue
        value = values[at]
        if scope.body.contexts[value.context].kind is Within.ANNOTATION:
            continue
        if name == "item":
            name = "key" if type(getattr(values[value.index], "value", None)) is str else "item"
            if stored.get(at) == NONE:
                continue
            name += "-store" * (at in stored)
        elif name in ("loop", "with") and value.is_async:
            name = "async-for" if name == "loop" else "async-with"
        yield Demand(at, each.operand, needs[_NEEDS.get(name, name)])


def _operand(scope: Scope, operation: Operation, others: tuple[str, ...]) -> Demand:
    """What an operator needs of one operand, where the other is of one of some classes."""
    in_place = getattr(scope.values[operation.at], "in_place", False)
    need = operand_need(operation.kind, others, is_left=operation.is_left, in_place=in_place)
    return Demand(operation.at, operation.operand, need)


def _is_constant(scope: Scope, value_id: Id) -> bool:
    value = scope.values[value_id]
    return type(value) is v.FString or (type(value) is v.Const and value.value is not None)


def _sample_names(type_: Type) -> tuple[str, ...]:
    """The classes of a type, if all are among `SAMPLES`."""
    names = {atom.cls.full_name if type(atom) is Instance else "" for atom in without_none(type_)}
    return tuple(sorted(names)) if names <= SAMPLES.keys() else ()


def _unpackings(scope: Scope, needs: Mapping[str, Need]) -> Iterator[Demand]:
    targets: dict[Id, list[tuple[Id, v.Unpacked]]] = {}
    for at, value in scope.every(v.Unpacked):
        if value.value != NONE:
            targets.setdefault(value.value, []).append((at, value))
    for whole, parts in targets.items():
        count = 0 if any(part.rest for _, part in parts) else parts[-1][1].index + 1
        fault = f"cannot be unpacked into {count} names" if count else "cannot be unpacked"
        need = replace(needs["iterable"], fault=fault, help="", length=count)
        yield Demand(parts[0][0], whole, need)


@query(on_cycle=frozenset())
def _listed_names(program: Program) -> frozenset[str]:
    calls = program.knowledge.load(ArgumentsTable).calls
    return frozenset(name.rpartition(".")[2] for name in calls)


def _arguments(program: Program, scope: Scope, is_wanted: Callable[[Id], bool]) -> Iterator[Demand]:
    """What the libraries in the table need."""
    table, listed = program.knowledge.load(ArgumentsTable), _listed_names(program)
    for at, call in scope.calls_among(listed):
        if not any(map(is_wanted, scope.arguments(call))):
            continue
        keywords = {keyword.name for _, keyword in scope.each(call.keywords, v.Keyword)}
        for name in sorted(dotted_names(program, scope, call.func) & table.calls.keys())[:1]:
            for parameter, need_name in table.calls[name].items():
                need = table.needs[need_name]
                is_waived = need.unless and not keywords.isdisjoint(("", *need.unless))
                given = NONE if is_waived else _argument(program, scope, at, call, parameter)
                if given != NONE:
                    yield Demand(at, given, need)


def _argument(program: Program, scope: Scope, at: Id, call: v.Call, parameter: str) -> Id:
    """By its position, or by its name in the installed signature."""
    if parameter.isdigit():
        return scope.argument(call, int(parameter))
    for site in callees(program, scope, at)[:1]:
        for number, declared in enumerate(site.callee.header.parameters):
            if declared.name == parameter:
                return site.match().argument(number)
    return scope.argument(call, None, parameter)


def _stores(program: Program, scope: Scope) -> Iterator[Demand]:
    """`holder.items[key].name = value`, where the table knows "Holder.items[].name"."""
    table = program.knowledge.load(ArgumentsTable)
    for store in scope.body.stores:
        target = scope.get(store.target, v.Attr) if store.value != NONE else None
        item = scope.get(scope.origin(target.base), v.Subscript) if target else None
        items = scope.get(item.base, v.Attr) if item else None
        if not (target and items):
            continue
        for path, name in table.stores.items():
            holder = path.removesuffix(f".{items.name}[].{target.name}")
            if holder != path and holder in class_names(program, scope, items.base):
                yield Demand(store.target, store.value, table.needs[name])


def _columns(program: Program, scope: Scope) -> Iterator[Demand]:
    """What is given for a column that holds one plain value."""
    mappers = list(orms(program))
    need = program.knowledge.load(ArgumentsTable).needs["column"]
    for at, rows, name, value in _field_writes(program, scope) if mappers else ():
        models = [row.cls for row in without_none(rows) if isinstance(row, (Instance, ClassValue))]
        if len(models) != 1 or not models[0].module.in_project:
            continue
        for column in filter(None, (orm.column(program, models[0], name) for orm in mappers)):
            if column.is_reference or column.kind not in (Kind.JSON, Kind.OTHER):
                kind = "foreign key" if column.is_reference else column.kind
                fault = need.fault.format(kind=kind, name=f"{models[0].name}.{name}")
                yield Demand(at, value, replace(need, fault=fault), model=models[0])


def _validated(program: Program, scope: Scope) -> Iterator[Demand]:
    """What is given to the constructor of a model that validates its fields."""
    for _, call in scope.calls():
        model = model_made_by(program, scope, call)
        for at, word in scope.each(call.keywords if model else (), v.Keyword):
            need = field_need(program, model, word.name) if model else None
            if need and is_worth_typing(scope, word.value):
                yield Demand(at, word.value, need)


def _field_writes(program: Program, scope: Scope) -> Iterator[tuple[Id, Type, str, Id]]:
    """Stores to attributes, and the keywords of a library's constructor or `create`."""
    for store in scope.body.stores:
        if store.value != NONE and (target := scope.get(store.target, v.Attr)):
            yield store.target, type_of(program, scope, target.base), target.name, store.value
    for at, call, callee in typed_calls(program, scope):
        is_class = len(callee) == 1 and type(callee[0]) is ClassValue
        if call.keywords and (is_class or scope.last_name(call.func) in ("create", "acreate")):
            if any(site.callee.module.in_project for site in callees(program, scope, at)):
                continue
            rows = callee if is_class else type_of(program, scope, at)
            for place, keyword in scope.each(call.keywords, v.Keyword):
                yield place, rows, keyword.name, keyword.value


def _truth_tests(program: Program, scope: Scope) -> Iterator[Demand]:
    need = program.knowledge.load(ArgumentsTable).needs["truth"]
    tests = {context.value for context in scope.body.contexts if context.kind is Within.TEST}
    for _, value in scope.every(v.Unary, v.Logical):
        if type(value) is v.Unary and value.op == "not":
            tests.add(value.operand)
        elif type(value) is v.Logical and tests.intersection(value.operands[:-1]):
            tests.update(value.operands[:-1])
    for test in sorted(tests):
        # A comparison of a frame or of a column is one of each cell.
        compared = scope.get(test, v.Compare)
        is_cellwise = compared and compared.ops[0] in ("==", "!=", *OPERATORS)
        subject = compared.operands[0] if compared and is_cellwise else test
        column = scope.get(subject, v.Subscript)
        if column and "pandas.DataFrame" in class_names(program, scope, column.base):
            subject = column.base
        yield Demand(test, subject, need)


def is_worth_typing(scope: Scope, value_id: Id) -> bool:
    """Not what only callers could tell, nor `get("key")`, which is slow and tells little."""
    value = scope.values[scope.origin(value_id)]
    if type(value) is v.Param:
        is_receiver = value.index == 0 and bool(scope.receiver)
        return is_receiver or scope.header.parameters[value.index].annotation != NONE
    if type(value) is v.Call and scope.last_name(value.func) == "get":
        key = scope.literal(scope.argument(value, 0))
        return not (isinstance(key, str) and key.isidentifier())
    return True
