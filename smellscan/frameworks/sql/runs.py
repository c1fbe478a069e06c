"""The calls that run SQL: a driver's, and those of the project's own functions that lead to one."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD, texts
from smellscan.dataflow.sinks import Sink, Sql, sinks_by_key
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.index import QUERY
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_FIELD = regex(r"\{[^{}]*\}")
_MAY_BE_TEXT = (v.Const, v.FString, v.Binary, v.Outer, v.Attr, v.Choice, v.OneOf)
_VALUE_KEYWORDS = ("parameters", "params", "vars", "args", "values")
_TAKE_ONE_ROW = ("execute", "execute_fetchall", "execute_insert", "exec_driver_sql", "raw")


class Run(Struct, frozen=True):
    """A call that runs one of its arguments."""

    scope: Scope
    id: Id
    text: Id
    driver: str = ""  # its package, where that is known
    method: str = ""  # of the driver, if that gets the text and `values` just as they are here
    values: Id = NONE
    is_wrapped: bool = False


def runs_in(program: Program, module: Module) -> Iterator[tuple[Run, list[str]]]:
    """Each call that runs queries, with the texts that they may have."""
    keys = frozenset(sinks_by_key(program, Sql))
    names = frozenset(key.removeprefix("call:") for key in module.keys_among(keys))
    has_queries = "sql:*" in module.facts.index
    for scope in module.scopes if has_queries else module.scopes_with_any(keys):
        for call_id, call in scope.calls() if has_queries else scope.calls_among(names):
            is_named = scope.last_name(call_id) in names
            keywords = [keyword.value for _, keyword in scope.each(call.keywords, v.Keyword)]
            for text in (*call.args[:2], *keywords):
                found = _queries(program, scope, text, is_named)
                if found and (run := _run(program, scope, call_id, call, text)):
                    yield run, found


def _queries(program: Program, scope: Scope, value_id: Id, is_named: bool) -> list[str]:
    """Evaluating every argument would be slow, so most are ruled out by their kind."""
    value = scope.values[scope.origin(value_id)]
    if type(value) is v.Call:
        name, method = scope.last_name(value.func), scope.get(value.func, v.Attr)
        if name == "dedent" and value.args:
            return _queries(program, scope, value.args[0], is_named)
        if name == "format" and method:
            templates = _queries(program, scope, method.base, is_named)
            return [_FIELD.sub(WILDCARD, template) for template in templates]
        if name not in ("strip", "replace"):
            return []
    elif type(value) not in _MAY_BE_TEXT or (type(value) is v.Attr and not is_named):
        return []
    elif type(value) is not v.Const and not is_named and type(value) is not v.Outer:
        literals = scope.each(sources(scope, value_id), v.Const)
        if not any(type(c.value) is str and QUERY.match(c.value) for _, c in literals):
            return []
    return sorted(filter(QUERY.match, texts(program, scope, value_id)))


def _run(program: Program, scope: Scope, call_id: Id, call: v.Call, text: Id) -> Run | None:
    sites = callees(program, scope, call_id)
    own = [site for site in sites if site.callee.module.in_project]
    sinks = sinks_by_key(program, Sql).get("call:" + scope.last_name(call_id), ())
    if not own:
        runs = (_of_library(program, scope, call_id, call, text, sink) for sink in sinks)
        return next(filter(None, runs), None)
    for site in own:
        match = site.match()
        number = next((number for number, given in match.passed if given == text), None)
        inner = _passed_on(program, site.callee, number) if number is not None else None
        if inner:
            taken = site.callee.get(inner.values, v.Param)
            is_plain = taken and len(own) == 1 and not match.is_spread and match.fits
            values = match.argument(taken.index) if taken and is_plain else NONE
            method = inner.method if values != NONE else ""
            return Run(scope, call_id, text, inner.driver, method, values, is_wrapped=True)
    is_interface = sinks and all(site.callee.is_placeholder for site in own)
    return Run(scope, call_id, text, is_wrapped=True) if is_interface else None


def _of_library(
    program: Program, scope: Scope, call_id: Id, call: v.Call, text: Id, sink: Sink
) -> Run | None:
    given = (scope.argument(call, sink.argument, keyword) for keyword in ("", *sink.keywords))
    if text not in given:
        return None
    names, method = dotted_names(program, scope, call.func), scope.last_name(call_id)
    if names.isdisjoint(sink.calls) and not (
        method in sink.methods and scope.get(call.func, v.Attr)
    ):
        return None
    driver = program.knowledge.load(Sql).driver_among(names)
    values = max(scope.argument(call, 1, keyword) for keyword in _VALUE_KEYWORDS)
    is_plain = len(call.keywords) + len(call.args) == 1 + (values != NONE)
    takes_values = is_plain and method in (*_TAKE_ONE_ROW, "executemany")
    return Run(scope, call_id, text, driver, method if takes_values else "", values)


@query(on_cycle=None)
def _passed_on(program: Program, function: Scope, number: int) -> Run | None:
    """How a function runs one of its parameters. `values` is then a parameter too, or NONE."""
    parameter = function.header.parameters[number]
    if parameter.kind.name.startswith("VAR"):
        return None
    runs = []
    for scope in function.walk():
        for call_id, call in scope.calls():
            for text in call.args[:2]:
                if _holds(scope, text, function, number) and (
                    run := _run(program, scope, call_id, call, text)
                ):
                    runs.append(run)
    if not runs:
        return None
    with_values = [run for run in runs if run.values != NONE] or runs
    first = with_values[0]
    is_untouched = all(
        run.scope is function and function.origin(run.text) == number for run in runs
    )
    if not is_untouched or len({run.driver for run in runs}) > 1:
        return Run(function, NONE, number)
    given = {_parameter_behind(function, run.values) for run in with_values}
    is_alike = len(given) == 1 and len({run.method for run in with_values}) == 1
    return Run(
        function, NONE, number, first.driver, first.method, given.pop() if is_alike else NONE
    )


def _holds(scope: Scope, value: Id, function: Scope, number: int) -> bool:
    """Whether a value is a function's parameter, at most tidied by methods of its own."""
    pending, name = [value], function.header.parameters[number].name
    for value_id in pending:
        found = scope.values[scope.origin(value_id)]
        if type(found) is v.Param or type(found) is v.Outer:
            if found.name == name and (scope is function) == (type(found) is v.Param):
                return True
        elif type(found) is v.Choice:
            pending += (found.when_true, found.when_false)
        elif type(found) is v.Call and (method := scope.get(found.func, v.Attr)):
            pending += [method.base] if method.name in ("strip", "replace") else []
    return False


def _parameter_behind(function: Scope, value: Id) -> Id:
    """Also of `values or ()`."""
    value = function.origin(value)
    either = function.get(value, v.Logical)
    value = function.origin(either.operands[0]) if either and either.op == "or" else value
    parameter = function.get(value, v.Param)
    is_plain = parameter and not function.header.parameters[value].kind.name.startswith("VAR")
    return value if is_plain else NONE
