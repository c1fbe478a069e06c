"""Library functions that consume keywords by reflection, as the knowledge table describes them."""

import re
from collections.abc import Iterator

from smellscan.absence.library_search import package_of
from smellscan.program.calls.signatures import NAMED
from smellscan.program.names.resolution import defined_scopes, library_symbols, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, known_ancestors, public_names
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Atom, ClassValue, Function, Instance
from smellscan.program.types.stores import project_stores
from smellscan.rules.api._calls.binding import NO_LEEWAY, Fault, Problem, Shape, Signature
from smellscan.rules.api._calls.knowledge import CallsTable, Consumer
from smellscan.rules.api._calls.runtime import (
    calls_library,
    plugin_packages,
    runtime_order,
    source_module,
)
from smellscan.rules.api._calls.uses import strings_in
from smellscan.rules.api._calls.wrappers import decorator_words, leeway_of


def callee_scope(atom: Atom) -> Scope | None:
    """The function or class that an alternative is."""
    if type(atom) is Function:
        return atom.scopes[-1]
    return atom.cls if isinstance(atom, (ClassValue, Instance)) else None


def table_names(program: Program, atom: Atom) -> tuple[str, ...]:
    """The names by which a table may know a library's function, method or class."""
    scope = callee_scope(atom)
    if scope is None or scope.module.in_project:
        return ()
    receiver = atom.receiver if type(atom) is Function else None
    owners = sorted(ancestor_names(program, receiver.cls)) if receiver else []
    return (*public_names(scope), *(f"{owner}.{scope.name}" for owner in owners))


def consumers_of(program: Program, atom: Atom) -> Consumer | None:
    """The table's entry for a callee."""
    names = table_names(program, atom)
    if names and type(atom) is Instance:
        names = tuple(f"{one}.__call__" for one in sorted(ancestor_names(program, atom.cls)))
    return next(filter(None, map(_by_name(program).get, names)), None)


def consumer_problem(
    program: Program, atom: Atom, consumer: Consumer, shape: Shape, keyword: str
) -> Problem | None:
    """How a consumer refuses a keyword, if it does."""
    scope = callee_scope(atom)
    if scope is None or any(name in shape.keywords for name in consumer.opened_by):
        return None
    for name in set(consumer.opened_by_object).intersection(shape.keywords):
        if name not in dict(shape.constants) or calls_library(
            program, package_of(scope), "register"
        ):
            return None
    index = program.knowledge.load(CallsTable).consumers.index(consumer)
    found = _accepted(program, scope, index)
    own = _receiver_parameters(program, atom, consumer)
    if found is None or own is None or keyword in (accepted := (*own, *found[0])):
        return None
    if keyword not in consumer.refuses_only and (consumer.refuses_only or keyword in found[1]):
        return None
    if re.fullmatch(consumer.pattern, keyword) or _may_be_overridden(program, atom, consumer):
        return None
    is_added = consumer.setters and _is_extended(program, {package_of(scope)}, "set_" + keyword)
    if is_added or _is_taken_elsewhere(program, consumer, keyword):
        return None
    function = next(_functions(program, scope), scope)
    signature = Signature(function, function.header.parameters, int(bool(function.receiver)))
    return Problem(Fault.UNEXPECTED, (keyword,), signature, accepted, reason=consumer.reason)


def _receiver_class(atom: Atom) -> Scope | None:
    holder = atom.receiver if type(atom) is Function else atom
    return holder.cls if isinstance(holder, (Instance, ClassValue)) else None


def _receiver_parameters(program: Program, atom: Atom, consumer: Consumer) -> list[str] | None:
    """The keywords that the class of `self` decides on; None if that class is in doubt."""
    if not consumer.receiver_methods:
        return []
    cls = _receiver_class(atom)
    children = cls.children if cls and not cls.module.in_project else ()
    methods = [one for one in children if one.name in consumer.receiver_methods]
    kinds = {one.kind for method in methods for one in method.header.parameters}
    if not methods or not kinds.issubset(NAMED):
        return None
    return [name for method in methods for name in _parameter_names(method)]


def _may_be_overridden(program: Program, atom: Atom, consumer: Consumer) -> bool:
    """Whether the project, or another library's subclass, may stand between it and the refusal."""
    if not consumer.overridden_by:
        return False
    cls = _receiver_class(atom)
    packages = {name.partition(".")[0] for name in (*consumer.functions, *consumer.signatures)}
    if cls and (cls.module.in_project or package_of(cls) not in packages):
        return True
    return any(_is_extended(program, packages, name) for name in consumer.overridden_by)


def _is_extended(program: Program, packages: set[str], member: str) -> bool:
    """Whether the project gives a member to one of some packages' classes, or to a subclass."""
    classes = [method.owner for method in program.project.scopes_with("def:" + member)]
    for store in project_stores(program, member):
        classes += map(_receiver_class, type_of(program, store.scope, store.base))
    bases = (base for cls in classes if cls for base in known_ancestors(program, cls))
    return any(package_of(base) in packages for base in bases)


@query(on_cycle={})
def _by_name(program: Program) -> dict[str, Consumer]:
    consumers = program.knowledge.load(CallsTable).consumers
    return {name: one for one in consumers for name in one.functions}


@query(on_cycle=None)
def _accepted(
    program: Program, scope: Scope, index: int
) -> tuple[tuple[str, ...], frozenset[str]] | None:
    """The keywords that it takes, and the strings in its source, which may be keywords too."""
    consumer = program.knowledge.load(CallsTable).consumers[index]
    named = [
        defined_scopes(library_symbols(program, one))[-1:]
        for one in (*consumer.setters, *consumer.signatures)
    ]
    if not all(named):
        return None  # another version of the library than the table describes
    scopes = [one[0] for one in named]
    names = [*consumer.also, *_parameter_names(scope)]
    words: set[str] = set()
    for function in (one for holder in (scope, *scopes) for one in _functions(program, holder)):
        names += _parameter_names(function)
        leeway = leeway_of(program, function) or NO_LEEWAY
        words |= strings_in(program, function) | decorator_words(function) | leeway.keywords
    for cls in scopes[: len(consumer.setters)]:
        for one in runtime_order(program, cls):
            if isinstance(one, Scope):
                names += [name[4:] for name in one.body.bindings if name.startswith("set_")]
                words |= decorator_words(one)
    return tuple(dict.fromkeys(names)), frozenset(words)


def _functions(program: Program, scope: Scope) -> Iterator[Scope]:
    """A function's source, or the constructors of a class and its bases."""
    if scope.kind != "class":
        yield from source_twins(program, scope)[-1:] or (scope,)
        return
    for one in runtime_order(program, scope)[:-1]:
        if isinstance(one, Scope):
            yield from [child for child in one.children if child.name == "__init__"][-1:]


def _parameter_names(function: Scope) -> list[str]:
    parameters = function.header.parameters[bool(function.receiver) :]
    return [one.name for one in parameters if one.kind in NAMED]


def _is_taken_elsewhere(program: Program, consumer: Consumer, keyword: str) -> bool:
    """Whether a constructor takes it, in one of the entry's packages or in a plug-in's subclass."""
    homes = (*consumer.constructors_in, *consumer.signatures)
    tops = dict.fromkeys(package.partition(".")[0] for package in consumer.constructors_in)
    packages = (package for top in tops for package in (top, *plugin_packages(program, top)))
    names = (name for each in packages for name in program.libraries.modules_naming(each, keyword))
    return any(
        cls.full_name.startswith(homes)
        for module in filter(None, (source_module(program, name) for name in names))
        for constructor in module.scopes_with("def:__init__")
        if constructor.owner and keyword in _parameter_names(constructor)
        for cls in known_ancestors(program, constructor.owner)
    )
