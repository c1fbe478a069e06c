"""Objects that are handed to a function which may set attributes on them."""

from collections.abc import Callable, Iterator

from smellscan.absence.computed import attribute_writes
from smellscan.absence.doubts import Wanted
from smellscan.absence.hooks import maker_of
from smellscan.absence.library_search import package_of
from smellscan.dataflow.evaluate import WILDCARD, Patterns, overlap
from smellscan.dataflow.reach import Step, Walk
from smellscan.dataflow.uses import operands
from smellscan.dataflow.writes.changes import changes
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callsites import CallSite, sites_of_call
from smellscan.program.names.resolution import source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import is_subclass, subclasses
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.model import Unknown, Why

_CONSTRUCTING = ("__init__", "__new__", "__init_subclass__", "__post_init__", "__set_name__")


def hands_itself_over(program: Program, cls: Scope, wanted: Wanted) -> bool:
    """Whether a method gives `self` to a library that may fill it, as `populate(self)` does."""
    methods, data = _given_to_instances(program, cls)
    return overlap({wanted.name}, methods if wanted.ignores_data else data)


def is_handed_over(program: Program, scope: Scope, value_id: Id, wanted: Wanted) -> bool:
    """Whether a scope has given an object that it made to a library that may fill it."""
    made = scope.origin(value_id)
    if scope.get(made, v.Call) is None:
        return False
    return any(
        overlap({wanted.name}, _names_set(program, site.callee, number))
        for call_id, given in _handed(scope, lambda argument: scope.origin(argument) == made)
        if call_id < value_id
        for site, number in _receiving(program, scope, call_id, given)
        if not site.callee.module.in_project
    )


def constructing_methods(cls: Scope) -> list[Scope]:
    """The methods of a class that run as it, or an instance, is made."""

    def follow(method: Scope) -> list[Step]:
        calls = {method.last_name(call.func): at for at, call in method.calls()}
        return [Step(method, calls[own.name], own) for own in cls.children if own.name in calls]

    starts, count = [own for own in cls.children if own.name in _CONSTRUCTING], len(cls.children)
    return [reached.scope for reached in Walk(starts, follow, depth=count, limit=count)]


def _handed(scope: Scope, is_subject: Callable[[Id], object]) -> Iterator[tuple[Id, list[Id]]]:
    """Each call that is given the subject, with the arguments that are it."""
    for call_id, call in scope.calls():
        if given := list(filter(is_subject, scope.arguments(call))):
            yield call_id, given


def _receiving(
    program: Program, scope: Scope, call_id: Id, given: list[Id]
) -> Iterator[tuple[CallSite, int]]:
    for site in sites_of_call(evaluators(program)[0], scope, call_id):
        yield from ((site, number) for number, one in site.match().passed if one in given)


@query(on_cycle=(frozenset(), frozenset()))
def _given_to_instances(program: Program, cls: Scope) -> tuple[Patterns, Patterns]:
    """The names that the calls which are given `self` may set: as methods, and as data.

    A call into another package, made for no result, may set data by ways that we cannot see.
    """
    seen: set[str] = set()
    unseen: set[str] = set()
    is_own = cls.module.in_project
    for method in cls.children if is_own else constructing_methods(cls):
        for call_id, given in _handed(method, method.method_of_self):
            is_for_effect = is_own and any(
                statement.kind == "expr" and statement.operands[0] == call_id
                for statement in method.body.statements
            )
            if is_for_effect and _is_not_installed(program, method, call_id):
                unseen.add(WILDCARD)
            for site, number in _receiving(program, method, call_id, given):
                if _is_outsider(program, site.callee, cls):
                    seen |= _names_set(program, site.callee, number)
                    package = program.libraries.find(package_of(site.callee))
                    if is_for_effect and not _is_its_maker(program, site.callee, cls):
                        unseen.add(f"__{WILDCARD}__" if package and package.is_stdlib else WILDCARD)
    return frozenset(seen), frozenset(seen | unseen)


def _is_its_maker(program: Program, function: Scope, cls: Scope) -> bool:
    """Whether a function is of the framework that answers for a class, as `session.add` is."""
    makers = (maker_of(program, heir) for heir in (cls, *subclasses(program, cls)))
    return any(it.roots[0].partition(".")[0] == package_of(function) for it in makers if it)


def _is_not_installed(program: Program, scope: Scope, call_id: Id) -> bool:
    call = scope.get(call_id, v.Call)
    callee = plain_type_of(program, scope, call.func) if call else ()
    return any(type(atom) is Unknown and atom.why is Why.NOT_INSTALLED for atom in callee)


def _is_outsider(program: Program, function: Scope, cls: Scope) -> bool:
    """Whether its stores are not among those that have been looked at for a class."""
    if not cls.module.in_project:
        return function.module is cls.module
    is_inherited = function.owner and is_subclass(program, cls, function.owner)
    return not (function.module.in_project or function.module.name == "builtins" or is_inherited)


@query(on_cycle=frozenset())
def _names_set(program: Program, function: Scope, parameter: int) -> Patterns:
    """The computed names that a library's function, or one that it calls, sets on an argument."""
    spelled = function.header.parameters[parameter].name  # an overload may have it elsewhere
    sources = source_twins(program, function) if function.module.is_stub else (function,)
    starts = tuple(
        (source, number)
        for source in sources
        for number, own in enumerate(source.header.parameters)
        if own.name == spelled
    )
    # `setattr(x, ...)`, `vars(x)` and `x.__dict__` are where an object gets out of sight.
    return frozenset(
        name
        for escape in changes(program, starts).escapes
        for store in attribute_writes(program, escape.scope)
        if store.target in operands(escape.scope.values[escape.at])
        for name in store.names
    )
