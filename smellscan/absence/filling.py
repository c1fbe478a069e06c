"""Objects that are handed to a function which may set attributes on them."""

from collections.abc import Callable, Iterator

from smellscan.absence.computed import attribute_writes, reads_parameter
from smellscan.absence.doubts import Wanted
from smellscan.absence.library_search import package_of
from smellscan.dataflow.texts import overlap
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callsites import CallSite, sites_of_call
from smellscan.program.names.resolution import source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import is_subclass
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.model import Unknown, Why

_MAX_DEPTH = 3
_CONSTRUCTING = ("__init__", "__new__", "__init_subclass__", "__post_init__", "__set_name__")


def hands_itself_over(program: Program, cls: Scope, wanted: Wanted) -> bool:
    """Whether a method gives `self` to a library that may fill it, as `populate(self)` does."""
    if not cls.module.in_project:
        return any(
            _fills(program, site, number, wanted.name, 1)
            for method in constructing_methods(cls)
            for call_id, given in _handed(method, method.method_of_self)
            for site, number in _receiving(program, method, call_id, given)
            if site.callee.module is cls.module
        )
    return any(
        _may_fill(program, method, call_id, given, wanted)
        for method in cls.children
        for call_id, given in _handed(method, method.method_of_self)
    )


def is_handed_over(program: Program, scope: Scope, value_id: Id, wanted: Wanted) -> bool:
    """Whether a scope has given an object that it made to a library that may fill it."""
    made = scope.origin(value_id)
    if scope.get(made, v.Call) is None:
        return False
    return any(
        _fills(program, site, number, wanted.name, 0)
        for call_id, given in _handed(scope, lambda argument: scope.origin(argument) == made)
        if call_id < value_id
        for site, number in _receiving(program, scope, call_id, given)
        if not site.callee.module.in_project
    )


def constructing_methods(cls: Scope) -> list[Scope]:
    """The methods of a class that run as it, or an instance, is made."""
    reached = [method for method in cls.children if method.name in _CONSTRUCTING]
    for method in reached:
        called = {method.last_name(call.func) for _, call in method.calls()}
        reached += [
            other for other in cls.children if other.name in called and other not in reached
        ]
    return reached


def _handed(scope: Scope, is_subject: Callable[[Id], object]) -> Iterator[tuple[Id, list[Id]]]:
    """Each call that is given the subject, with the arguments that are it."""
    for call_id, call in scope.calls():
        keywords = (keyword.value for _, keyword in scope.each(call.keywords, v.Keyword))
        if given := list(filter(is_subject, (*call.args, *keywords))):
            yield call_id, given


def _receiving(
    program: Program, scope: Scope, call_id: Id, given: list[Id]
) -> Iterator[tuple[CallSite, int]]:
    for site in sites_of_call(evaluators(program)[0], scope, call_id):
        yield from ((site, number) for number, one in site.match().passed if one in given)


def _may_fill(
    program: Program, method: Scope, call_id: Id, given: list[Id], wanted: Wanted
) -> bool:
    """A call into another package, made for no result, may set data by ways that we cannot see."""
    statement = method.body.statements[method.statement_of(call_id)]
    is_for_effect = statement.kind == "expr" and statement.operands[0] == call_id
    may_set_data = is_for_effect and not wanted.is_called
    call = method.values[call_id]
    assert type(call) is v.Call
    callee = plain_type_of(program, method, call.func)
    if may_set_data and any(type(a) is Unknown and a.why is Why.NOT_INSTALLED for a in callee):
        return True
    for site, number in _receiving(program, method, call_id, given):
        function = site.callee
        is_inherited = (
            function.owner and method.owner and is_subclass(program, method.owner, function.owner)
        )
        if function.module.in_project or function.module.name == "builtins" or is_inherited:
            continue  # their stores have been looked at
        package = program.libraries.find(package_of(function))
        is_unread = wanted.is_special or not (package and package.is_stdlib)
        if (may_set_data and is_unread) or _fills(program, site, number, wanted.name, 0):
            return True
    return False


def _fills(program: Program, site: CallSite, parameter: int, name: str, depth: int) -> bool:
    function = site.callee
    sources = source_twins(program, function) if function.module.is_stub else (function,)
    spelled = function.header.parameters[parameter].name  # an overload may have it elsewhere
    return any(
        _stores_on(program, source, number, name, depth)
        for source in sources
        for number, own in enumerate(source.header.parameters)
        if own.name == spelled
    )


@query(on_cycle=False)
def _stores_on(program: Program, function: Scope, parameter: int, name: str, depth: int) -> bool:
    def is_subject(value_id: Id) -> bool:
        return reads_parameter(function, value_id, parameter)

    stores = attribute_writes(program, function)
    return any(is_subject(store.target) and overlap({name}, store.names) for store in stores) or (
        depth < _MAX_DEPTH
        and any(
            _fills(program, site, number, name, depth + 1)
            for call_id, given in _handed(function, is_subject)
            for site, number in _receiving(program, function, call_id, given)
        )
    )
