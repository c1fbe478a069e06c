"""The attributes that `filter_by`, `values` and `update` name by keyword or in a string."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.sqlalchemy.names import site_at
from smellscan.frameworks.sqlalchemy.queries import filtered_models, models_in
from smellscan.frameworks.sqlalchemy.tables import column_names
from smellscan.frameworks.sqlalchemy.verdicts import check_attribute, name_location
from smellscan.frameworks.wiring import Verdict
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.model import ClassValue, Function, Instance, Type, is_known, join

_NAMING = ("filter_by", "values", "update")
_COLLECTING = ParameterKind.VAR_KEYWORD


def check_statements(program: Program, module: Module) -> Iterator[Verdict]:
    """The names that the statement's model lacks."""
    for name in _NAMING:
        for scope in module.scopes_with("call:" + name):
            for call_id, call in scope.calls_named(name):
                method = scope.get(call.func, v.Attr)
                if method and (named := list(_named(scope, call))):
                    yield from _check(program, scope, call_id, method, named)


def check_finders(program: Program) -> Iterator[Verdict]:
    """The calls of class methods that hand their keywords, as they are, to `filter_by`."""
    scopes_with = program.project.scopes_with
    finders = [it for it in scopes_with("call:filter_by") if it.receiver == "class"]
    finders = [method for method in finders if _filtered(method) != NONE]
    for name in dict.fromkeys(method.name for method in finders):
        for scope in scopes_with("call:" + name):
            for call_id, call in scope.calls_named(name):
                callees = type_of(program, scope, call.func) if call.keywords else ()
                finder = callees[0] if len(callees) == 1 else None
                if type(finder) is Function and finder.scopes[-1] in finders:
                    yield from _check_forwarded(program, scope, call_id, call, finder)


def _filtered(method: Scope) -> Id:
    """The statement whose `filter_by` is the only use of a method's `**` parameter."""
    last = method.header.parameters[-1]
    reads = [
        at for at, it in method.each(range(len(method.values)), v.Local) if it.name == last.name
    ]
    for _, call in method.calls_named("filter_by") if last.kind is _COLLECTING else ():
        spread = [word.value for _, word in method.each(call.keywords, v.Keyword) if not word.name]
        if spread == reads != [] and (func := method.get(call.func, v.Attr)):
            return func.base
    return NONE


def _check_forwarded(
    program: Program, scope: Scope, call_id: Id, call: v.Call, finder: Function
) -> Iterator[Verdict]:
    method = finder.scopes[-1]
    if finder.receiver is None or not finder.keeps_signature:
        return
    types = evaluators(program)[0].supposing(method, {0: (finder.receiver,)})
    models = filtered_models(program, types.type_of(method, _filtered(method)))
    own = {parameter.name for parameter in method.header.parameters}
    for at, keyword in scope.each(call.keywords, v.Keyword) if models and is_known(models) else ():
        if keyword.name and keyword.name not in own:
            location, why = name_location(scope, at, keyword.name), f"`{method.name}`"
            yield from check_attribute(
                program, models, keyword.name, (scope, call_id), location, why
            )


def _check(
    program: Program, scope: Scope, call_id: Id, method: v.Attr, named: list[tuple[str, Id]]
) -> Iterator[Verdict]:
    models = _written_model(program, scope, method.base) if method.name != "update" else ()
    if not models and method.name != "values":
        statement = type_of(program, scope, method.base)
        models = filtered_models(program, statement)
        if method.name == "update" and is_known(models):
            models = _updated_models(program, statement)
    if not models or not is_known(models):
        return
    classes = [atom.cls for atom in models if type(atom) is ClassValue]
    for name, at in named:
        if method.name == "update" and scope.get(at, v.Keyword):
            continue  # an option
        if method.name == "filter_by" or not any(
            name in column_names(program, cls) for cls in classes
        ):
            location, why = name_location(scope, at, name), f"`{method.name}`"
            yield from check_attribute(program, models, name, (scope, call_id), location, why)


def _named(scope: Scope, call: v.Call) -> Iterator[tuple[str, Id]]:
    """Its keywords, and the keys of a dict that is written out in it."""
    displays = list(call.args[:1])
    for keyword_id, keyword in scope.each(call.keywords, v.Keyword):
        if keyword.name:
            yield keyword.name, keyword_id
        else:
            displays.append(keyword.value)
    for _, display in scope.each(displays, v.DictDisplay):
        keys = ((scope.literal(key), key) for key in display.keys)
        yield from ((name, key) for name, key in keys if isinstance(name, str))


def _written_model(program: Program, scope: Scope, statement: Id) -> Type:
    """The model of the `update`, `insert` or `delete` that a chain of calls starts from."""
    while call := scope.get(statement := scope.origin(statement), v.Call):
        if site := site_at(program, scope, statement):
            target = site.argument(0, "table")
            is_write = site.name in ("update", "insert", "delete") and target != NONE
            return models_in(program, type_of(program, scope, target)) if is_write else ()
        method = scope.get(call.func, v.Attr)
        statement = method.base if method else NONE
    return ()


def _updated_models(program: Program, statement: Type) -> Type:
    """A query updates its rows, whatever it has joined."""
    rows = [row for atom in statement if type(atom) is Instance for row in atom.args[0]]
    return models_in(
        program,
        join((ClassValue(row.cls, exact=False),) if type(row) is Instance else ANY for row in rows),
    )
