"""Reasons to distrust the type of a value, once that type is proven to lack a name."""

from collections.abc import Iterator

from smellscan.absence.abstract import (
    awaits_subclass,
    classes_with,
    is_abstract_method,
    runs_on_named_class,
)
from smellscan.absence.computed import computed_stores
from smellscan.absence.declarations import declaration_doubt
from smellscan.absence.doubts import Doubt, Wanted, is_mock
from smellscan.absence.filling import is_handed_over
from smellscan.absence.judging import Outcome, Verdict, first_look, judge
from smellscan.absence.library_search import is_rebound_in_library
from smellscan.absence.refills import later_items
from smellscan.absence.stores import may_be, takes_unseen_stores
from smellscan.dataflow.conditions import parts_of_test, tests_around
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import Binding, Unresolved
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.assigned import may_be_field
from smellscan.program.types.classes import ancestry, known_ancestors
from smellscan.program.types.inference import observed_type_of, plain_type_of, type_of
from smellscan.program.types.members import BY_TEST, shows_member
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Function,
    Instance,
    Type,
    Unknown,
    Why,
    is_known,
    without_none,
)
from smellscan.program.types.results import FROM_FACTORY, declared_result
from smellscan.program.types.stores import project_stores, self_stores, stores_in

_JSON = ("builtins.dict", "builtins.list", "builtins.str")


def second_look(program: Program, scope: Scope, read: v.Attr, is_called: bool) -> Verdict | None:
    """None if nothing suggests that the base of a read is other than its type says."""
    owners = without_none(type_of(program, scope, read.base))
    if verdict := place_doubt(program, scope, read, owners):
        return verdict
    if is_handed_over(program, scope, read.base, Wanted(read.name, is_called)):
        return Doubt.HANDED_OVER
    if _may_be_look_alike(program, scope, read) or any(
        judge(program, scope.module, item, read.name, is_called=is_called)
        not in (Outcome.ABSENT, Why.NONE)
        for item in later_items(program, scope, read.base)
    ):
        return Doubt.REFILLED
    return _doubt_from_observed(program, scope, read, owners, is_called) or declaration_doubt(
        program, scope, read.base, owners, Wanted(read.name, is_called)
    )


def place_doubt(program: Program, scope: Scope, read: v.Attr, owners: Type) -> Why | Doubt | None:
    """What the tests around a read, or stores to its base, suggest that the types leave out."""
    if _is_misdescribed_local(scope, read.base) or _is_narrowed_unseen(scope, read):
        return Why.NARROWED
    if _is_narrowed_by_flag(scope, read):
        return Why.NARROWED
    if _is_on_unfinished_self(program, scope, read, owners) or _is_on_made_base(
        program, scope, read
    ):
        return Doubt.ABSTRACT
    if _is_set_beside(scope, read) and all(takes_unseen_stores(program, atom) for atom in owners):
        return Doubt.STORED
    if _is_left_to_subclass(program, scope, read, owners):
        return Doubt.INTERFACE
    if not is_known(plain_type_of(program, scope, read.base)):
        if _depends_on_arguments(scope, read):
            return Doubt.STEERED
        if _may_be_own_double(program, scope, read):
            return Doubt.REPLACED
    origin = scope.origin(read.base)
    if _is_rebound_from_outside(program, scope, origin) or _is_set_by_name(program, scope, origin):
        return Doubt.REPLACED
    return Doubt.REPLACED if _is_field_of_unread_model(program, scope, origin, owners) else None


def _is_field_of_unread_model(program: Program, scope: Scope, value_id: Id, owners: Type) -> bool:
    """Whether a class body assigns it, below an unreadable base whose metaclass may replace it."""
    held = scope.get(value_id, v.Attr)
    if held is None or not any(map(may_be_field, owners)):
        return False
    return any(
        bound.annotation == NONE and cls.get(bound.value, v.Call) is not None
        for holder in type_of(program, scope, held.base)
        if type(holder) is Instance and Unresolved in map(type, ancestry(program, holder.cls))
        for cls in known_ancestors(program, holder.cls)
        for _, bound in cls.each(cls.body.bindings.get(held.name, ()), v.Bound)
    )


def _doubt_from_observed(
    program: Program, scope: Scope, read: v.Attr, owners: Type, is_called: bool
) -> Doubt | None:
    """What else the base is seen to be, whatever annotations say."""
    observed = without_none(observed_type_of(program, scope, read.base))
    is_attribute = scope.get(scope.origin(read.base), v.Attr) is not None
    for atom in observed:
        if not scope.module.is_test and _is_test_double(program, atom):
            continue  # one that has the member hides the fault from the tests; it does not mend it
        if type(atom) is Unknown:
            if (atom.why is Why.REPLACED and is_attribute) or is_mock(program, atom):
                return Doubt.REPLACED
            if atom.name.startswith(FROM_FACTORY) and any(
                _may_be_factory(program, cls) for cls in classes_with(program, read.name)
            ):
                return Doubt.OBSERVED
        elif atom not in owners and type(atom) is not Function:
            verdict = judge(program, scope.module, (atom,), read.name, is_called=is_called)
            if verdict not in (Outcome.ABSENT, Doubt.INTERFACE):
                return Doubt.OBSERVED
    if not is_known(observed) and _may_come_from_method(program, scope, read):
        return Doubt.OBSERVED
    is_unseen = bool(observed) and all(type(atom) is Unknown for atom in observed)
    return Doubt.PARSED if is_unseen and _may_be_other_data(program, owners, read.name) else None


def _may_come_from_method(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether an annotated local is from a call on an unknown value, which may give what fits."""
    value = scope.get(scope.origin(read.base), v.Value)
    while isinstance(value, (v.Subscript, v.Await)):
        value = scope.values[
            scope.origin(value.base if type(value) is v.Subscript else value.value)
        ]
    method = scope.get(value.func, v.Attr) if type(value) is v.Call else None
    if method is None or is_known(type_of(program, scope, method.base)):
        return False
    namesakes = (one for one in program.project.scopes_with("def:" + method.name) if one.owner)
    pending = [atom for one in namesakes for atom in declared_result(program, one) or ()]
    for atom in pending:
        if type(atom) is Instance:
            pending += (inner for argument in atom.args for inner in argument)
    return any(shows_member(program, atom, read.name) for atom in pending)


def _is_test_double(program: Program, atom: Atom) -> bool:
    if isinstance(atom, (Instance, ClassValue)) and atom.cls.module.is_test:
        return True
    return is_mock(program, atom) or (type(atom) is Unknown and atom.name.startswith(BY_TEST))


def _may_be_factory(program: Program, cls: Scope) -> bool:
    """Whether a class is passed as an argument, or some function returns a new instance of it."""
    keys = ("use:" + cls.name, "call:" + cls.name)
    users = (scope for key in keys for scope in program.project.scopes_with(key))
    return any(
        scope.last_name(value_id) == cls.name
        for scope in (cls.outer, *users)
        for value_id in (
            *map(scope.origin, scope.body.returns),
            *(given for _, call in scope.calls() for given in call.args),
            *(given.value for given in scope.values if type(given) is v.Keyword),
        )
    )


def _may_be_own_double(program: Program, scope: Scope, read: v.Attr) -> bool:
    """A test reads back what it has passed in, perhaps by a call that cannot be seen."""
    is_held = scope.module.is_test and type(scope.values[scope.origin(read.base)]) in (
        v.Attr,
        v.Param,
    )
    return is_held and any(cls.module is scope.module for cls in classes_with(program, read.name))


def _is_set_beside(scope: Scope, read: v.Attr) -> bool:
    """Whether its own scope has already assigned this very attribute."""
    path = scope.path(read.base)
    return any(
        path
        and scope.path(store.base) == path
        and scope.values[store.target].end_line < read.line
        and not set(_bindings(scope, store.base)).isdisjoint(_bindings(scope, read.base))
        for store in stores_in(scope, read.name)
        if not store.is_update
    )


def _bindings(scope: Scope, value_id: Id) -> list[Id]:
    local = scope.get(value_id, v.Local)
    return scope.reaching(local.value) if local else [NONE]


def _is_on_unfinished_self(program: Program, scope: Scope, read: v.Attr, owners: Type) -> bool:
    selves = [one.cls for one in owners if isinstance(one, (Instance, ClassValue)) and one.is_self]
    method = scope.method_of_self(read.base)
    return any(awaits_subclass(program, cls) for cls in selves) and not (
        method and runs_on_named_class(program, method)
    )


def _is_on_made_base(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether it starts from `self`, in a class that a function makes for others to derive from."""
    root = read.base
    while isinstance(value := scope.values[scope.origin(root)], (v.Attr, v.Call)):
        root = value.base if isinstance(value, v.Attr) else value.func
    method = scope.method_of_self(root)
    maker = method.outer.outer if method else None
    if maker is None or maker.kind != "function":
        return False
    return any(
        site.callee is maker
        for heir in program.project.scopes_with("base:" + maker.name)
        for base in heir.header.bases
        for site in callees(program, heir.outer, base)
    )


def _is_left_to_subclass(program: Program, scope: Scope, read: v.Attr, owners: Type) -> bool:
    """A base holds a library's abstract class, and each subclass knows which kind its own is."""
    held = scope.get(scope.origin(read.base), v.Attr)
    method = scope.method_of_self(held.base) if held else None
    if held is None or method is None or method.owner is None:
        return False
    is_own = held.name in method.owner.body.bindings or any(
        store.scope.get(store.value, v.Const) is None
        for store in self_stores(program, method.owner, held.name)
    )
    return not is_own and any(
        type(one) is Instance
        and not (one.exact or one.cls.module.in_project)
        and any(is_abstract_method(program, child) for child in one.cls.children)
        for one in owners
    )


def _may_be_look_alike(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether it is an item of a library's list, whose holder is given an object that fits."""
    item = scope.values[scope.origin(read.base)]
    if not isinstance(item, (v.Subscript, v.Element)):
        return False
    held = scope.get(
        scope.origin(item.base if type(item) is v.Subscript else item.iterable), v.Attr
    )
    holders = type_of(program, scope, held.base) if held else ()
    return any(
        _is_given_to(program, cls, holder)
        for holder in holders
        if type(holder) is Instance and not holder.cls.module.in_project
        for cls in classes_with(program, read.name)
    )


def _is_given_to(program: Program, cls: Scope, holder: Instance) -> bool:
    return any(
        shows_member(program, holder, method.name)
        and may_be(program, maker, method.base, holder) is not False
        and any(may_be(program, maker, argument, Instance(cls)) for argument in call.args)
        for maker in program.project.scopes_with("call:" + cls.name)
        for _, call in maker.calls()
        if (method := maker.get(call.func, v.Attr))
    )


def _may_be_other_data(program: Program, owners: Type, name: str) -> bool:
    """Whether parsed data, declared as one of the types of JSON, is used as another."""
    if not all(
        type(one) is Instance and one.cls.full_name in _JSON for one in without_none(owners)
    ):
        return False
    kinds = (instance_of(program, one, exact=True) for one in _JSON)
    return any(first_look(program, kind, name) is Outcome.FOUND for kind in kinds)


def _is_misdescribed_local(scope: Scope, value_id: Id) -> bool:
    """One that a closure sets, or a field in its class body, where it is still what declares it."""
    while isinstance(value := scope.values[value_id], (v.Attr, v.Subscript)):
        value_id = value.base
    if type(value) is not v.Local:
        return False
    if scope.kind == "function":
        return "global:" + value.name in scope.module.facts.index
    bounds = scope.each(scope.reaching(value.value), v.Bound) if scope.kind == "class" else ()
    return any(one.annotation != NONE and scope.get(one.value, v.Call) for _, one in bounds)


def _tested(scope: Scope, read: v.Attr) -> Iterator[tuple[Scope, v.Value]]:
    """The parts of the tests around a read, as they are written."""
    for inner, test, _ in tests_around(scope, read):
        yield from ((inner, inner.values[part]) for part in parts_of_test(inner, test))


def _is_narrowed_unseen(scope: Scope, read: v.Attr) -> bool:
    """By an `isinstance` outside its closure or handler, or of another item of its container."""
    path, drawn = scope.path(read.base), scope.get(scope.origin(read.base), v.Element)
    container = scope.path(drawn.iterable) if drawn else ""
    is_forgotten = scope.get(read.base, v.Attr) is not None and _is_in_handler(scope, read)
    for inner, call in _tested(scope, read):
        if type(call) is v.Call and call.args and inner.path(call.func) == "isinstance":
            item = inner.get(call.args[0], v.Subscript)
            if container and item and inner.path(item.base) == container:
                return True
            if path and inner.path(call.args[0]) == path and (inner is not scope or is_forgotten):
                return True
    return False


def _is_narrowed_by_flag(scope: Scope, read: v.Attr) -> bool:
    """By an `isinstance` whose answer the function has put into an attribute, and then tests."""
    path = scope.path(read.base)
    flags = {
        inner.path(part)
        for inner, test, _ in tests_around(scope, read)
        for part in parts_of_test(inner, test)
    }
    return any(
        scope.path(call.func) == "isinstance"
        and path
        and scope.path(scope.argument(call, 0)) == path
        for store in scope.body.stores
        if store.value != NONE and scope.path(store.target) in flags - {""}
        for _, call in scope.each([*parts_of_test(scope, store.value)], v.Call)
    )


def _is_in_handler(scope: Scope, read: v.Attr) -> bool:
    return any(context.kind is Within.HANDLER for context in scope.contexts(read))


def _is_rebound_from_outside(program: Program, scope: Scope, reference: Id) -> bool:
    """Whether it names a module's variable that other code sets, as `config.store = ...` does."""
    value = scope.values[reference]
    symbols = global_symbols(program, scope, reference)
    variables = [one for one in symbols if type(one) is Binding and not one.defined]
    if any(
        one.scope.kind == "module"
        and not (one.scope.module.in_project or one.scope.module.is_stub)
        and is_rebound_in_library(program, one.scope.name, one.name)
        for one in variables
    ):
        return True
    homes = {(one.scope.name, one.name) for one in variables if one.scope.kind == "module"}
    if homes and isinstance(value, (v.Attr, v.Outer)):  # or the name under which it is imported
        modules = type_of(program, scope, value.base) if type(value) is v.Attr else ()
        names = [one.name for one in modules if type(one) is Importable] or [scope.module.name]
        homes.update((name, value.name) for name in names)
    return any(
        store.owner is None
        and (scope.module.is_test or not store.scope.module.is_test)
        and may_be(program, store.scope, store.base, Importable(module)) is not False
        for module, name in homes
        for store in project_stores(program, name)
    )


def _is_set_by_name(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether it is an attribute that its class also sets with `setattr` or through `__dict__`."""
    held = scope.get(value_id, v.Attr)
    return held is not None and any(
        held.name in store.names and store.method is not None and store.method.owner is cls
        for holder in type_of(program, scope, held.base)
        if type(holder) is Instance
        for cls in known_ancestors(program, holder.cls)
        if cls.module.in_project
        for store in computed_stores(program, cls.module)
    )


def _depends_on_arguments(scope: Scope, read: v.Attr) -> bool:
    """Callers show a type; a test of another argument may keep just those callers away."""
    root = scope.path(read.base).partition(".")[0]
    own = scope.header.parameters[0].name if scope.receiver else None
    return _is_in_handler(scope, read) or any(
        type(value) is v.Local
        and value.name != root
        and own not in (root, value.name)
        and any(inner.each(inner.reaching(value.value), v.Param))
        for inner, value in _tested(scope, read)
    )
