"""Decides whether an attribute that the project reads is there."""

from collections.abc import Iterator
from enum import Enum

from smellscan.absence.doubts import Doubt
from smellscan.absence.proofs import doubt
from smellscan.dataflow.guards import parts_of_test, tests_around
from smellscan.dataflow.refills import later_items
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import sites_of_function
from smellscan.program.calls.graphs import importing_scopes
from smellscan.program.names.resolution import (
    Binding,
    defined_scopes,
    own_symbols,
    reference_symbols,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.program.types.inference import evaluators, observed_type_of, plain_type_of, type_of
from smellscan.program.types.members import member_type, shows_member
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
from smellscan.program.types.results import COROUTINE, FROM_FACTORY
from smellscan.program.types.stores import project_stores, self_stores


class Outcome(Enum):
    """The two answers that are not a reason for giving none."""

    FOUND = "found"
    ABSENT = "absent"


Verdict = Outcome | Why | Doubt
_JSON = ("builtins.dict", "builtins.list", "builtins.str")
_MISFITS = 3  # so many missing names, and none that is there, speak for another class


def judge_read(program: Program, scope: Scope, read: Id) -> Verdict:
    """Whether `base.name` exists, for every type that the base may have."""
    attribute = scope.values[read]
    assert type(attribute) is v.Attr
    owners = type_of(program, scope, attribute.base)
    if len(owners) == 1:  # nearly all are settled here
        if type(owners[0]) is Unknown:
            return owners[0].why
        if shows_member(program, owners[0], attribute.name):
            return Outcome.FOUND
    verdict = _first_look(program, owners, attribute.name)
    if verdict is not None:
        return verdict
    is_called = any(call.func == read for _, call in scope.calls())
    verdict = judge(program, scope.module, owners, attribute.name, is_called=is_called)
    if verdict is Outcome.ABSENT:
        return _second_look(program, scope, attribute, is_called) or verdict
    return verdict


def judge(
    program: Program, module: Module, owners: Type, name: str, *, is_called: bool = False
) -> Verdict:
    """Whether a name exists on a type, as seen from one of the project's modules."""
    verdict = _first_look(program, owners, name)
    if verdict is not None:
        return verdict
    for atom in without_none(owners):
        found = doubt(program, atom, name, is_called=is_called, nearby=_imported(program, module))
        if found:
            return found
    return Outcome.ABSENT


def _first_look(program: Program, owners: Type, name: str) -> Verdict | None:
    """The verdict, unless every alternative seems to lack the name."""
    plain = evaluators(program)[0]
    verdict: Verdict | None = Why.NONE
    for atom in owners:
        if type(atom) is Unknown:
            return atom.why
    for atom in without_none(owners):
        found = member_type(plain, atom, name)
        if found is not None:
            first = found[0] if len(found) == 1 else None
            is_guess = type(first) is Unknown and first.why is Why.UNREADABLE_BASE
            return Why.UNREADABLE_BASE if is_guess else Outcome.FOUND
        if type(atom) is Instance and atom.cls.full_name == COROUTINE:
            return Why.OTHER  # the fault is the missing `await`
        verdict = None
    return verdict


def _second_look(program: Program, scope: Scope, read: v.Attr, is_called: bool) -> Verdict | None:
    """Reasons to distrust the type itself."""
    owners = without_none(type_of(program, scope, read.base))
    if any(
        _awaits_subclass(program, atom) or _shares_set_up(program, atom, read.name)
        for atom in owners
    ):
        return Doubt.SUBCLASS
    if _is_on_made_base(program, scope, read) or _may_be_look_alike(program, scope, read, owners):
        return Doubt.SUBCLASS
    if _is_left_to_subclass(program, scope, read, owners):
        return Doubt.SUBCLASS
    if not is_known(plain_type_of(program, scope, read.base)) and (
        _depends_on_arguments(scope, read) or _may_be_own_double(scope, read)
    ):
        return Why.PARAMETER
    if _is_misdescribed_local(scope, read.base) or _is_narrowed_outside(scope, read):
        return Why.OTHER
    if _is_rebound_from_outside(program, scope, scope.origin(read.base)):
        return Doubt.STORED
    for item in later_items(program, scope, read.base):
        verdict = judge(program, scope.module, item, read.name, is_called=is_called)
        if verdict not in (Outcome.ABSENT, Why.NONE):
            return Doubt.STORED
    return _doubt_from_observed(program, scope, read, owners, is_called)


def _doubt_from_observed(
    program: Program, scope: Scope, read: v.Attr, owners: Type, is_called: bool
) -> Doubt | None:
    """What else the base is seen to be, whatever annotations say."""
    for atom in without_none(observed_type_of(program, scope, read.base)):
        if type(atom) is Unknown:
            is_attribute = scope.get(scope.origin(read.base), v.Attr) is not None
            if (atom.why is Why.REPLACED and is_attribute) or _is_stand_in(atom):
                return Doubt.STORED
            if atom.name.startswith(FROM_FACTORY) and any(
                _has_class_with(module, read.name)
                for key in ("def:", "store:")
                for path in program.project.paths_with(key + read.name)
                if (module := program.project.module(path))
            ):
                return Doubt.SUBCLASS
        elif atom not in owners and type(atom) is not Function:
            verdict = judge(program, scope.module, (atom,), read.name, is_called=is_called)
            is_real_use = scope.module.is_test or not _is_test_double(atom)
            if verdict not in (Outcome.ABSENT, Doubt.ABSTRACT) and is_real_use:
                return Doubt.SUBCLASS
    return None


def _has_class_with(module: Module, name: str) -> bool:
    """Whether a class in a module defines a method, or sets an attribute, of that name."""
    return any(one.owner for key in ("def:", "store:") for one in module.scopes_with(key + name))


def _may_be_own_double(scope: Scope, read: v.Attr) -> bool:
    """A test reads back what it has passed in, perhaps by a call that cannot be seen."""
    is_held = scope.get(scope.origin(read.base), v.Attr) is not None
    return scope.module.is_test and is_held and _has_class_with(scope.module, read.name)


def _is_on_made_base(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether it starts from `self`, in a class that a function makes for others to derive from."""
    root = read.base
    while isinstance(value := scope.values[scope.origin(root)], (v.Attr, v.Call)):
        root = value.base if isinstance(value, v.Attr) else value.func
    method = scope.method_of_self(root)
    maker = method.outer.outer if method else None
    if maker is None or maker.kind != "function":
        return False
    return bool(program.project.paths_with("base:" + maker.name))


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
        and any("abstractmethod" in child.decorator_names for child in one.cls.children)
        for one in owners
    )


def _may_be_look_alike(program: Program, scope: Scope, read: v.Attr, owners: Type) -> bool:
    """A library's list of `Layer` may hold the project's `GridLayer`, though that has no base."""
    item = scope.values[scope.origin(read.base)]
    if not isinstance(item, (v.Subscript, v.Element)):
        return False
    names = tuple(
        one.cls.name for one in owners if type(one) is Instance and not one.cls.module.in_project
    )
    return any(
        one.owner and one.owner.name.endswith(names) and not one.module.is_test
        for key in ("def:", "store:")
        for one in program.project.scopes_with(key + read.name)
    )


def is_annotation_suspect(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether only an annotation gives the base's type, and no use of it here fits that type."""
    observed = observed_type_of(program, scope, read.base)
    if is_known(observed):
        return False
    owners = type_of(program, scope, read.base)
    if Instance not in map(type, observed) and _may_be_other_data(program, owners, read.name):
        return True
    alike = [_names_read(*one) for one in _declared_alike(scope, read.base)]
    pooled = {name for one in alike for name in one}
    is_habit = sum(map(bool, alike)) >= _MISFITS and len(pooled) > 1
    if is_habit and not any(_first_look(program, owners, name) for name in pooled):
        return True
    names = _names_read(scope, scope.path(read.base))
    if len(names) < 2 or any(_first_look(program, owners, name) for name in names):
        return False
    plain = evaluators(program)[0]
    others = (
        one.owner
        for key in ("def:", "store:")
        for one in program.project.scopes_with(key + read.name)
        if one.owner and not one.module.is_test
    )
    return len(names) >= _MISFITS or any(
        all(member_type(plain, Instance(cls), name) is not None for name in names) for cls in others
    )


def _may_be_other_data(program: Program, owners: Type, name: str) -> bool:
    """Whether parsed data, declared as one of the types of JSON, is used as another."""
    if not all(
        type(one) is Instance and one.cls.full_name in _JSON for one in without_none(owners)
    ):
        return False
    kinds = (instance_of(program, one, exact=True) for one in _JSON)
    return any(_first_look(program, kind, name) is Outcome.FOUND for kind in kinds)


def _names_read(scope: Scope, path: str) -> set[str]:
    reads = scope.each(scope.body.reads, v.Attr) if path else ()
    return {one.name for _, one in reads if scope.path(one.base) == path}


def _declared_alike(scope: Scope, value_id: Id) -> Iterator[tuple[Scope, str]]:
    """For a parameter, all those of its file that have the same annotation."""
    param = scope.get(scope.origin(value_id), v.Param)
    annotation = scope.header.parameters[param.index].annotation if param else NONE
    if annotation == NONE:
        return
    written = scope.outer.source(annotation)
    for other in scope.module.scopes:
        for one in other.header.parameters if other.kind == "function" else ():
            if one.annotation != NONE and other.outer.source(one.annotation) == written:
                yield other, one.name


def _shares_set_up(program: Program, atom: Atom, name: str) -> bool:
    """Plug-ins that collect nested groups of tests by any name give them the outer state."""
    if type(atom) is not Instance or not atom.is_self or not atom.cls.module.is_test:
        return False
    if atom.cls.name.startswith("Test") or atom.cls.header.bases:
        return False
    outer = atom.cls.outer
    while outer.kind == "class":
        if name in outer.body.bindings or self_stores(program, outer, name):
            return True
        outer = outer.outer
    return False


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


def _is_narrowed_outside(scope: Scope, read: v.Attr) -> bool:
    """Whether a closure is defined under a test of the class of what it reads from."""
    path = scope.path(read.base)
    return bool(path) and any(
        inner.last_name(call.func) == "isinstance" and path in map(inner.path, call.args[:1])
        for inner, test, _ in tests_around(scope, read)
        if inner is not scope
        for _, call in inner.each(list(parts_of_test(inner, test)), v.Call)
    )


def _is_rebound_from_outside(program: Program, scope: Scope, reference: Id) -> bool:
    """Whether it names a module's variable that other code sets, as `config.store = ...` does."""
    value = scope.values[reference]
    symbols = reference_symbols(program, scope, reference)
    variables = [one for one in symbols if type(one) is Binding and not one.defined]
    names = {one.name for one in variables if one.scope.kind == "module"}
    if names and isinstance(value, (v.Attr, v.Outer)):
        names.add(value.name)
    return any(
        store.owner is None and (scope.module.is_test or not store.scope.module.is_test)
        for name in names
        for store in project_stores(program, name)
    )


def _is_stand_in(atom: Unknown) -> bool:
    return "mock" in atom.name.lower()


def _is_test_double(atom: Atom) -> bool:
    """A mock that has the member hides the fault from the tests; it does not mend it."""
    if not isinstance(atom, (Instance, ClassValue)):
        return False
    return atom.cls.module.is_test or atom.cls.module.name in ("unittest.mock", "mock.mock")


def _awaits_subclass(program: Program, atom: Atom) -> bool:
    """Whether `self` is of a class that is only meant to be inherited from, by code not here."""
    if not isinstance(atom, (Instance, ClassValue)) or not atom.is_self:
        return False
    family = (atom.cls, *subclasses(program, atom.cls))
    if any(_is_instantiated(program, one) for one in family):
        return "Mixin" in atom.cls.name and len(family) == 1
    is_stateless = not any(
        one.module.is_stub or "__init__" in one.body.bindings
        for one in known_ancestors(program, atom.cls)[:-1]
    )
    return is_stateless or _looks_abstract(atom.cls) or _inherits_abstract(program, atom.cls)


def _looks_abstract(cls: Scope) -> bool:
    if any(word in cls.name for word in ("Mixin", "MixIn", "Base", "Abstract")):
        return True
    return any(
        one.kind == "function" and ("abstractmethod" in one.decorator_names or one.is_placeholder)
        for one in cls.children
    )


def _inherits_abstract(program: Program, cls: Scope) -> bool:
    """Whether a base has an abstract method that nothing nearer has filled in."""
    bound: set[str] = set()
    for one in known_ancestors(program, cls):
        if any("abstractmethod" in m.decorator_names and m.name not in bound for m in one.children):
            return True
        bound.update(one.body.bindings)
    return False


def _is_instantiated(program: Program, cls: Scope) -> bool:
    if program.project.paths_with("call:" + cls.name):
        return True
    constructors = defined_scopes(own_symbols(program, cls, "__init__"))
    plain = evaluators(program)[0]
    return any(
        site.scope.owner is cls for one in constructors for site in sites_of_function(plain, one)
    )


def _depends_on_arguments(scope: Scope, read: v.Attr) -> bool:
    """Callers show a type; a test of another argument may keep just those callers away."""
    root = scope.path(read.base).partition(".")[0]
    if any(context.kind is Within.HANDLER for context in scope.contexts(read)):
        return True
    for inner, test, _ in tests_around(scope, read):
        for _, name in inner.each(list(parts_of_test(inner, test)), v.Local):
            is_argument = any(inner.get(one, v.Param) for one in inner.reaching(name.value))
            if is_argument and name.name != root and root != "self" != name.name:
                return True
    return False


@query(on_cycle=())
def _imported(program: Program, module: Module) -> tuple[str, ...]:
    """The top-level packages that a module imports."""
    names = {
        value.module.partition(".")[0]
        for scope in importing_scopes(module)
        for _, value in scope.each(scope.body.imports, v.Imported)
        if not value.level
    }
    return tuple(sorted(names))
