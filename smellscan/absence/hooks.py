"""What metaclasses, class decorators and `__getattr__` may give to a class."""

from collections.abc import Iterator

from smellscan.absence.computed import attribute_writes, is_builtin_call, keys_written
from smellscan.absence.doubts import MembersTable
from smellscan.absence.fallbacks import could_supply
from smellscan.absence.library_search import is_assigned_in, package_of
from smellscan.dataflow.evaluate import overlap
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import (
    Unresolved,
    defined_scopes,
    own_symbols,
    reference_symbols,
    source_twins,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    TYPING_MODULES,
    ancestor_names,
    ancestry,
    known_ancestors,
    metaclass,
    public_names,
    subclasses,
)
from smellscan.program.types.decorators import decorator_effect
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.makers import ClassMaker, maker_with_root
from smellscan.program.types.members import declaring, shows_member
from smellscan.program.types.model import Instance
from smellscan.program.types.stores import self_stores, stores_in

_BUILDING = ("__new__", "__init__")
_CACHES = frozenset({"functools.lru_cache", "functools.cache"})
_OF_A_CACHE = ("cache_clear", "cache_info", "cache_parameters")


def maker_of(program: Program, cls: Scope) -> ClassMaker | None:
    """The framework that builds a class."""
    return maker_with_root(program, ancestor_names(program, cls))


@query(on_cycle=False)
def is_closed(program: Program, cls: Scope) -> bool:
    """Whether the hooks of a class or metaclass are known to add nothing, or are accounted for."""
    names = set(public_names(cls))
    is_listed = not names.isdisjoint(program.knowledge.load(MembersTable).closed)
    return is_listed or maker_with_root(program, names) is not None


def hook_may_supply(program: Program, cls: Scope, name: str) -> bool:
    """Whether one class's own `__getattr__` or `__getattribute__` may answer for a name."""
    for hook in ("__getattr__", "__getattribute__"):
        if hook in cls.body.bindings and cls.module.name != "builtins":
            symbols = own_symbols(program, cls, hook)
            functions = defined_scopes(symbols)
            is_unread = len(functions) < len(symbols)
            if is_unread or any(could_supply(program, one, name) for one in functions):
                return True
    return False


def may_change_class(program: Program, cls: Scope, name: str) -> bool:
    """Whether an instance may set its own `__class__` to one that has a name."""
    stores = self_stores(program, cls, "__class__")
    if not stores:
        return False
    if not cls.module.in_project:
        return True
    roots = (base for base in known_ancestors(program, cls) if base.module.in_project)
    candidates = [heir for root in roots for heir in subclasses(program, root)]
    for store in stores:
        found = origins(Flows(program), store.scope, store.value)
        is_listed = found.is_complete
        for source in found.sources:
            scope = source.scope
            if scope.get(source.id, v.Call):
                return True  # made or imported on the spot
            defined = scope.get(source.id, v.Defined)
            symbols = reference_symbols(program, scope, source.id)
            named = [scope.children[defined.index]] if defined else defined_scopes(symbols)
            candidates += (other for other in named if other.kind == "class")
            is_listed &= bool(named or scope.get(source.id, v.Const))
        if not is_listed and _is_bound_in_project(program, name):
            return True
    return any(
        type(base) is Unresolved
        or shows_member(program, Instance(base), name)
        or hook_may_supply(program, base, name)
        for candidate in candidates
        for base in ancestry(program, candidate)
    )


def stands_for_others(program: Program, cls: Scope) -> bool:
    """Whether calling a class gives, by the project's own hook, an object of another class."""
    meta = metaclass(program, cls)
    hooks = [(cls, "__new__"), *([(meta, "__call__")] if isinstance(meta, Scope) else [])]
    return any(
        not (maker.calls_named(hook) or maker.calls_named("__new__"))
        or (maker.get(result, v.Call) and maker.last_name(result) not in (hook, "__new__"))
        for owner, hook in hooks
        for maker in defined_scopes(declaring(program, known_ancestors(program, owner), hook)[1])
        if maker.module.in_project
        for result in map(maker.origin, maker.body.returns)
    )


def made_instead(program: Program, cls: Scope) -> Iterator[Instance]:
    """What the source of a library's `__new__` makes, whatever its stub or annotation says."""
    for base in known_ancestors(program, cls)[:-1]:
        for source in () if base.module.in_project else source_twins(program, base) or (base,):
            for maker in defined_scopes(own_symbols(program, source, "__new__")):
                for result in maker.body.returns:
                    is_new = type(maker.get(maker.origin(result), v.Value)) in (v.Call, v.Choice)
                    made = plain_type_of(program, maker, result) if is_new else ()
                    yield from (one for one in made if type(one) is Instance)


@query(on_cycle=True)
def _is_bound_in_project(program: Program, name: str) -> bool:
    """Whether any scope binds a name or sets it on anything."""
    modules = filter(None, map(program.project.module, program.project.files()))
    return bool(program.project.paths_with("store:" + name)) or any(
        name in module.facts.bound_names.split() for module in modules
    )


def decorator_may_add(program: Program, cls: Scope, name: str) -> bool:
    """Whether a decorator may replace a class, or add a name to it."""
    scope, closed = cls.outer, program.knowledge.load(MembersTable).closed
    for decorator in cls.header.decorators:
        names, call = dotted_names(program, scope, decorator), scope.get(decorator, v.Call)
        if name in _OF_A_CACHE and names & _CACHES:
            return True
        if names.isdisjoint(closed) and _is_set_by_library(program, scope, decorator, name):
            return True
        has_unseen_fields = call is not None and scope.argument(call, None, "these") != NONE
        is_listed = not names.isdisjoint(closed) and not has_unseen_fields
        if not (
            is_listed or decorator_effect(evaluators(program)[0], scope, decorator).keeps_identity
        ):
            return True
    return False


def _is_set_by_library(program: Program, scope: Scope, decorator: Id, name: str) -> bool:
    call = scope.get(decorator, v.Call)
    functions = defined_scopes(reference_symbols(program, scope, call.func if call else decorator))
    names = {package_of(function) for function in functions if not function.module.in_project}
    names.difference_update(TYPING_MODULES)
    packages = filter(None, map(program.libraries.find, sorted(names)))
    return any(not one.is_stdlib and is_assigned_in(program, one.name, name) for one in packages)


def metaclass_may_add(program: Program, cls: Scope, name: str) -> bool:
    """Whether the code of a class's metaclass may give it a name."""
    meta = metaclass(program, cls)
    for one in ancestry(program, meta) if isinstance(meta, Scope) else filter(None, [meta]):
        if not isinstance(one, Scope):
            return True
        if is_closed(program, one):
            return False
        sources = source_twins(program, one) if one.module.is_stub else (one,)
        if not sources or any(_may_add(program, source, name) for source in sources):
            return True
    return False


@query(on_cycle=True)
def _may_add(program: Program, meta: Scope, name: str) -> bool:
    if "__prepare__" in meta.body.bindings or hook_may_supply(program, meta, name):
        return True
    return any(
        any(stores_in(scope, name))
        or any(overlap({name}, store.names) for store in attribute_writes(program, scope))
        or (scope.owner is meta and scope.name in _BUILDING and _may_build_in(program, scope, name))
        for scope in meta.walk()
    )


def _may_build_in(program: Program, hook: Scope, name: str) -> bool:
    """Whether `__new__` or `__init__` adds to the namespace, or lets others at it or the class."""
    parameters = range(len(hook.header.parameters))
    building = {
        number: call
        for number, call in hook.calls()
        if (method := hook.get(call.func, v.Attr)) and method.name in _BUILDING
    }
    namespace = set(parameters[3:4])
    subjects = {*namespace, *(building if hook.name == "__new__" else parameters[:1])}
    if overlap({name}, keys_written(program, hook, namespace)):
        return True
    if hook.name == "__new__" and not set(map(hook.origin, hook.body.returns)) <= building.keys():
        return True
    for number, call in hook.calls():
        given = set(_arguments(hook, call))
        if number in building:
            if not given <= set(parameters):
                return True  # other bases, or another namespace
        elif given & subjects and not is_builtin_call(program, hook, call):
            return True
    kept = (store.value for store in hook.body.stores if hook.get(store.target, v.Attr))
    return not hook.module.in_project and not subjects.isdisjoint(map(hook.origin, kept))


def _arguments(scope: Scope, call: v.Call) -> Iterator[Id]:
    for argument in (*call.args, *call.keywords):
        value = scope.values[argument]
        yield scope.origin(value.value if isinstance(value, (v.Starred, v.Keyword)) else argument)
