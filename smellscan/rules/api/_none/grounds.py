"""The grounds for holding that a look-up does miss. That it can is not enough."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.dataflow.conditions.witness import subjects
from smellscan.dataflow.writes.local import always_precedes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.entry_points import routes_of
from smellscan.program.calls.callgraph import shipped_callers
from smellscan.program.names.resolution import defined_scopes, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry
from smellscan.program.types.inference import type_of
from smellscan.program.types.members import declaring
from smellscan.program.types.model import Instance
from smellscan.rules.api._none.sources import Kind, Source, source_of, usual_check
from smellscan.rules.api._none.uses import Check, Use, exposed, is_none

_NEAR = 3  # statements
_PLAIN_DATA = ("builtins", "collections", "datetime", "decimal", "typing")


def grounds_for(
    program: Program, scope: Scope, use: Use, part: Id, source: Source, checks: list[Check]
) -> Iterator[Evidence]:
    """What shows that a value, which a use is given, is expected to be None at times."""
    kind, call = source.kind, scope.get(part, v.Call)
    # `int(request.args.get("page"))` fails on most bad requests, so None adds nothing there.
    is_sent = kind is Kind.INPUT and (source.evidence or use.exception == "AttributeError")
    if kind is Kind.ALWAYS or is_sent or call is None:
        how = f"None {kind.value}".rstrip()
        yield Evidence(f"`{scope.quote(part)}` is {how}", scope.head(part))
        return
    if scope.kind != "function":
        return  # a script that stops at a miss has lost nothing
    is_keyed = kind in (Kind.QUERY, Kind.GETTER) and source.function
    for check in checks:
        checked = exposed(scope, check.subject)
        is_telling = (check.is_exact or kind is not Kind.RETURN) and _is_meant(scope, use, check)
        if is_telling and checked == [part] and always_precedes(scope, use.at, check.test):
            yield Evidence("it is checked here, after its use", scope.head(check.test))
        others = scope.each(checked, v.Call) if is_keyed else ()
        if any(_is_twin(scope, call, other) for _, other in others):
            yield Evidence("the same look-up is checked here", scope.head(check.test))
    if kind is Kind.QUERY:
        yield from _client_keys(program, scope, part)
    if kind is Kind.FAILURE and source.function and not _is_service(program, scope, part, call):
        yield from filter(None, [usual_check(program, source.function)])
        if not scope.arguments(call):
            yield Evidence("no argument of this call can rule that out", scope.head(part))


def _is_service(program: Program, scope: Scope, call_id: Id, call: v.Call) -> bool:
    """Whether a call is given nothing and gets no plain data. Without that, the work must fail."""
    return not scope.arguments(call) and any(
        type(atom) is Instance and atom.cls.module.name not in _PLAIN_DATA
        for atom in type_of(program, scope, call_id)
    )


def left_to_default(program: Program, function: Scope, number: Id) -> Evidence | None:
    """For a parameter whose default is None, what shows that it is not always passed."""
    if not function.get(number, v.Param) or function.kind != "function":
        return None
    parameter = function.header.parameters[number]
    if function.header.decorators or not _defaults_to_none(function, parameter.name):
        return None
    for site in shipped_callers(program, function):
        match = site.match()
        if not (site.is_override or match.is_spread or number in dict(match.passed)):
            return Evidence(f"this call leaves out `{parameter.name}`", site.scope.head(site.id))
    bases = ancestry(program, function.owner)[1:] if function.owner else ()
    for base in defined_scopes(declaring(program, bases, function.name)[1])[-1:]:
        is_hook = base.kind == "function" and not base.module.in_project and base.name != "__init__"
        if is_hook and _defaults_to_none(base, parameter.name):
            classes = (cls for cls in bases if isinstance(cls, Scope))
            sources = (twin for cls in classes for twin in source_twins(program, cls) or [cls])
            methods = (each for cls in sources for each in cls.children if each.kind == "function")
            for caller in (each for each in methods if _leaves_out(each, base, parameter.name)):
                return Evidence(f"`{caller.full_name}` may call this without it")
    return None


def _leaves_out(caller: Scope, hook: Scope, name: str) -> bool:
    """Whether a method gives a hook nothing for a parameter, None, or its own such default."""
    position = [each.name for each in hook.header.parameters].index(name) - 1
    for _, call in caller.calls_named(hook.name):
        given = caller.argument(call, position, name)
        if caller.own_member(call.func) and (
            given == NONE or is_none(caller, given) or _defaults_to_none(caller, caller.path(given))
        ):
            return True
    return False


def is_seen_to_miss(program: Program, scope: Scope, part: Id) -> bool:
    """Whether something besides a test of a value says that it is None at times."""
    source = source_of(program, scope, part)
    if source is None:
        return left_to_default(program, scope, part) is not None
    is_direct = source.function is None and source.kind is not Kind.GETTER
    return is_direct or source.kind is Kind.FAILURE


def _is_meant(scope: Scope, use: Use, check: Check) -> bool:
    """Whether a late check is next to the use, or opens a branch for None."""
    index = scope.statement_of(check.test)
    if index - scope.statement_of(use.at) <= _NEAR:
        return True
    statement = scope.body.statements[index]
    return statement.kind == "if" and check.sends_none(scope, statement.operands[0], True)


def _defaults_to_none(function: Scope, name: str) -> bool:
    defaults = (each.default for each in function.header.parameters if each.name == name)
    return any(default != NONE and is_none(function.outer, default) for default in defaults)


def _is_twin(scope: Scope, call: v.Call, other: v.Call) -> bool:
    """Whether two calls look up different keys, which are not constants, in the same way."""
    keys = [*scope.arguments(call), *scope.arguments(other)]
    return (
        scope.source(call.func) == scope.source(other.func)
        and scope.source(call) != scope.source(other)
        and all(map(scope.path, keys))
    )


def _client_keys(program: Program, scope: Scope, query: Id) -> Iterator[Evidence]:
    """The parameters of a query that a route takes from its path."""
    given = subjects(scope, query, 2)
    for number, parameter in enumerate(scope.header.parameters):
        name = parameter.name
        if name in given and scope.body.bindings[name] == [number]:
            holes = (f"{{{name}}}", f"{{{name}:", f"<{name}>", f":{name}>")
            if any(hole in route.path for route in routes_of(program, scope) for hole in holes):
                yield Evidence(f"the client chooses `{name}`", scope.head(number))
