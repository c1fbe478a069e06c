"""Names that code adds to a module or an object without spelling them as a target."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.dataflow.texts import ANYTHING, Patterns, Texts, is_loaded_module, is_namespace
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import sites_of_call
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import evaluators

_READERS = ("sorted", "list", "set", "dict", "len", "tuple", "format_map", "eval", "get", "iter")


class ComputedStore(Struct, frozen=True):
    """`setattr(target, ...)`, or a write to `target.__dict__`."""

    scope: Scope
    target: Id
    names: Patterns


@query(on_cycle=ANYTHING)
def computed_globals(program: Program, module: Module) -> Patterns:
    """The names that a module may give itself through `globals()` and the like."""
    names: set[str] = set()
    for scope in _scopes_with(module, "global:*"):
        # What a `__getattr__` stores is only what it has just supplied.
        if scope.name not in ("__getattr__", "__dir__"):
            names.update(*_namespace_writes(program, scope))
    return frozenset(names)


@query(on_cycle=())
def computed_stores(program: Program, module: Module) -> tuple[ComputedStore, ...]:
    """Every computed attribute store in a module."""
    scopes = _scopes_with(module, "store:*", "store:__dict__")
    return tuple(store for scope in scopes for store in _attribute_writes(program, scope))


def changes_import_system(module: Module) -> bool:
    """Whether a module may make importable what no file shows."""
    return "__path__" in module.scope.body.bindings or any(
        "sys.meta_path" in line or "__path__." in line or ("sys.modules" in line and _writes(line))
        for line in module.lines
    )


def _scopes_with(module: Module, *keys: str) -> list[Scope]:
    """With their closures, which in an outline have no keys of their own."""
    holders = [one for key in keys for one in module.scopes_with(key)]
    nested = (one.walk() if one.kind == "function" else (one,) for one in holders)
    return list(dict.fromkeys(scope for scopes in nested for scope in scopes))


def _writes(line: str) -> bool:
    return "] =" in line or "modules.update" in line or "modules.setdefault" in line


def _namespace_writes(program: Program, scope: Scope) -> Iterator[Patterns]:
    texts = Texts(program)
    for store in scope.body.stores:
        target = scope.values[store.target]
        if store.value == NONE:
            continue
        if type(target) is v.Subscript and is_namespace(scope, target.base):
            yield texts.of(scope, target.index)
        elif type(target) is v.Attr and is_loaded_module(scope, target.base):
            yield ANYTHING if target.name == "__class__" else frozenset({target.name})
        elif type(target) is v.Subscript and is_loaded_module(scope, store.target):
            yield ANYTHING if scope.path(target.index) == "__name__" else frozenset()
    for call_id, call in scope.calls():
        name, method = scope.last_name(call.func), scope.get(call.func, v.Attr)
        if method and is_namespace(scope, method.base):
            yield _dict_writes(texts, scope, call)
        elif _only_replaces(scope, call):
            continue
        elif name == "setattr" and len(call.args) > 1 and _may_be_module(scope, call.args[0]):
            yield texts.of(scope, call.args[1])
        elif (name == "exec" and (scope.kind == "module" and len(call.args) == 1)) or (
            name not in _READERS and _hands_over_namespace(program, scope, call_id, call)
        ):
            yield ANYTHING


def _only_replaces(scope: Scope, call: v.Call) -> bool:
    """pytest's `monkeypatch.setattr` refuses a new name, unless told otherwise."""
    method = scope.get(call.func, v.Attr)
    if method is None or method.name != "setattr" or "builtin" in scope.path(method.base):
        return False
    raising = scope.argument(call, 3, "raising")
    return raising == NONE or scope.literal(raising) is True


def _may_be_module(scope: Scope, value_id: Id) -> bool:
    return is_loaded_module(scope, value_id) or "module" in scope.last_name(value_id).lower()


def _hands_over_namespace(program: Program, scope: Scope, call_id: Id, call: v.Call) -> bool:
    named = [one.value for _, one in scope.each(call.keywords, v.Keyword) if one.name]
    handed = [one for one in (*call.args, *named) if is_namespace(scope, one)]
    if not handed:
        return False
    sites = sites_of_call(evaluators(program)[0], scope, call_id)
    return not sites or any(
        site.callee.module.is_stub or _may_write_to(site.callee, number)
        for site in sites
        for number, argument in site.match().passed
        if argument in handed
    )


def _may_write_to(function: Scope, parameter: int) -> bool:
    name = function.header.parameters[parameter].name
    for scope in function.walk():
        targets = [scope.get(store.target, v.Subscript) for store in scope.body.stores]
        if any(target and scope.path(target.base) == name for target in targets):
            return True
        for _, call in scope.calls():
            if scope.path(call.func) in (name + ".update", name + ".setdefault"):
                return True
            is_passed_on = any(scope.path(one) == name for one in call.args)
            if is_passed_on and scope.last_name(call.func) not in _READERS:
                return True
    return False


def _attribute_writes(program: Program, scope: Scope) -> Iterator[ComputedStore]:
    texts = Texts(program)
    for store in scope.body.stores:
        target = scope.values[store.target]
        if type(target) is v.Attr and target.name == "__dict__" and store.value != NONE:
            if "__dict__" not in scope.source(store.value):  # a copy brings no new names
                yield ComputedStore(scope, target.base, ANYTHING)
        elif type(target) is v.Subscript and store.value != NONE:
            owner = _dict_owner(scope, target.base)
            if owner != NONE:
                yield ComputedStore(scope, owner, texts.of(scope, target.index))
    for _, call in scope.calls():
        name, method = scope.last_name(call.func), scope.get(call.func, v.Attr)
        if _only_replaces(scope, call):
            continue
        if name in ("setattr", "__setattr__") and len(call.args) == 3:
            yield ComputedStore(scope, call.args[0], texts.of(scope, call.args[1]))
        elif method and name == "__setattr__" and len(call.args) == 2:
            is_super = scope.last_name(method.base) == "super" and bool(scope.receiver)
            yield ComputedStore(
                scope, 0 if is_super else method.base, texts.of(scope, call.args[0])
            )
        elif method and (owner := _dict_owner(scope, method.base)) != NONE:
            yield ComputedStore(scope, owner, _dict_writes(texts, scope, call))


def _dict_owner(scope: Scope, value_id: Id) -> Id:
    """The `x` of `x.__dict__` or `vars(x)`."""
    local = scope.get(value_id, v.Local)
    origins = map(scope.origin, scope.reaching(local.value) if local else [value_id])
    for source in (arm for origin in origins for arm in scope.reaching(origin)):
        value = scope.values[source]
        if type(value) is v.Attr and value.name == "__dict__":
            return value.base
        if type(value) is v.Call and scope.path(value.func) == "vars" and value.args:
            return value.args[0]
    return NONE


def _dict_writes(texts: Texts, scope: Scope, call: v.Call) -> Patterns:
    """The keys that a call of a dict's method adds."""
    name = scope.last_name(call.func)
    if name in ("setdefault", "__setitem__") and call.args:
        return texts.of(scope, call.args[0])
    if name != "update":
        return frozenset()
    keywords = [
        frozenset({one.name}) if one.name else texts.inside(scope, one.value)
        for _, one in scope.each(call.keywords, v.Keyword)
    ]
    return frozenset().union(*keywords, *(texts.inside(scope, one) for one in call.args))
