"""Mocks that keep to a spec: `spec=`, `spec_set=`, `create_autospec` and `autospec=`."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.mock import patches, targets
from smellscan.frameworks.pytest.fixtures import preparations, results
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import Importable
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.fields import options_of
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.members import attribute_type, shows_member
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Type
from smellscan.program.types.stores import module_stores, project_stores, stores_in

_CLASSES = ("Mock", "MagicMock", "AsyncMock", "NonCallableMock", "NonCallableMagicMock")
_PACKAGES = ("unittest.", "mock.", "pytest_mock.")
_OPENERS = ("configure_mock", "mock_add_spec", "attach_mock")
_PASSING_ON = frozenset({v.Call, v.Attr, v.Entered, v.Param})


class Spec(Struct, frozen=True):
    """What a mock stands for, and the call that says so."""

    original: Atom
    scope: Scope
    call: Id
    is_auto: bool  # its attributes have specs too, and its calls are checked
    is_set: bool  # it also refuses to be assigned other attributes


@query(on_cycle=None)
def spec_of(program: Program, scope: Scope, value_id: Id) -> Spec | None:
    """The spec of a value that is sure to be a mock with one."""
    value = scope.values[value_id]
    if type(value) is v.Call:
        callee = spec_at(program, scope, value.func)
        if callee is None:
            return _made(program, scope, value_id, value)
        return (
            None
            if _is_assigned(program, callee, scope, value.func, "return_value")
            else _returned(callee)
        )
    if type(value) is v.Entered:
        return _of_patches(program, patches.patches_in(program, scope), value.manager)
    if type(value) is v.Param:
        return _of_parameter(program, scope, value)
    if type(value) is not v.Attr:
        return None
    if scope.method_of_self(value.base):
        return _of_field(program, scope.owner, value.name) if scope.owner else None
    holder = spec_at(program, scope, value.base)
    if (
        holder is None
        or not holder.is_auto
        or _is_assigned(program, holder, scope, value.base, value.name)
    ):
        return None
    return (
        _returned(holder) if value.name == "return_value" else _method(program, holder, value.name)
    )


def spec_at(program: Program, scope: Scope, value_id: Id) -> Spec | None:
    """`spec_of`, through local names."""
    origin = scope.origin(value_id)
    return spec_of(program, scope, origin) if type(scope.values[origin]) in _PASSING_ON else None


@query(on_cycle=None)
def _of_field(program: Program, cls: Scope, name: str) -> Spec | None:
    stores = module_stores(cls.module, name) if cls.module.in_project else ()
    own = [store for store in stores if store.owner in (cls, None)]
    is_sole = len(own) == 1 and own[0].owner is not None and own[0].value != NONE
    return spec_at(program, own[0].scope, own[0].value) if is_sole else None


def may_have(program: Program, spec: Spec, scope: Scope, name: str) -> bool:
    """Whether a mock has a name of its own, or may have been given it."""
    if name.startswith("_") or targets.is_mock_member(name):
        return True
    if shows_member(program, instance_of(program, "unittest.mock.AsyncMock")[0], name):
        return True
    call = spec.scope.values[spec.call]
    words = spec.scope.each(call.keywords if type(call) is v.Call else (), v.Keyword)
    modules = (scope.module, spec.scope.module)
    return any(word.name in (name, "") for _, word in words) or (
        not spec.is_set
        and (
            any(store.owner is None for store in project_stores(program, name))
            or any(
                key in module.facts.index
                for module in modules
                for key in ("store:*", "text:" + name, *("call:" + way for way in _OPENERS))
            )
        )
    )


def _is_assigned(program: Program, holder: Spec, scope: Scope, base: Id, name: str) -> bool:
    """Whether a test may put something else in the place of a mock's attribute."""
    call = holder.scope.values[holder.call]
    names = (name, *["side_effect"] * (name == "return_value"))
    if type(call) is v.Call and any(holder.scope.argument(call, None, at) != NONE for at in names):
        return True
    around = (scope, holder.scope, *(preparations(program, scope) if scope.parent else ()))
    return any(
        store.scope.last_name(store.base) == scope.last_name(base)
        or not store.scope.get(store.base, v.Attr)
        for replacing in names
        for maker in around
        for store in stores_in(maker, replacing)
    )


def _made(program: Program, scope: Scope, call_id: Id, call: v.Call) -> Spec | None:
    name = scope.last_name(call.func)
    if name in ("patch", "object"):  # pytest-mock's give the mock at once
        is_started = any(
            at.startswith("pytest_mock.") for at in dotted_names(program, scope, call_id)
        )
        return (
            _of_patches(program, patches.patches_in(program, scope), call_id)
            if is_started
            else None
        )
    is_auto = name == "create_autospec"
    if not (is_auto or name in _CLASSES) or not (call.args or call.keywords):
        return None
    strict = scope.argument(call, 1 if is_auto else None, "spec_set")
    given = strict if strict != NONE and not is_auto else scope.argument(call, 0, "spec")
    if given == NONE or not any(
        at.startswith(_PACKAGES) for at in dotted_names(program, scope, call_id)
    ):
        return None
    is_set = scope.literal(strict) is True if is_auto else strict != NONE
    spec = _spec(type_of(program, scope, given), scope, call_id, is_auto=is_auto, is_set=is_set)
    as_instance = is_auto and scope.argument(call, 2, "instance") != NONE
    return _returned(spec) if as_instance else spec


def _spec(original: Type, scope: Scope, call_id: Id, *, is_auto: bool, is_set: bool) -> Spec | None:
    only = original[0] if len(original) == 1 else None
    is_class = type(only) is ClassValue and only.exact
    is_object = type(only) is Instance and only.exact and only.cls.module.name != "builtins"
    if only is None or not (
        is_class or is_object or type(only) is Importable or (is_auto and type(only) is Function)
    ):
        return None
    return Spec(only, scope, call_id, is_auto, is_set)


def _returned(spec: Spec | None) -> Spec | None:
    """The mock of a class gives the mock of an instance."""
    if spec is None or not spec.is_auto or type(spec.original) is not ClassValue:
        return None
    return replace(spec, original=Instance(spec.original.cls, exact=True))


def _method(program: Program, holder: Spec, name: str) -> Spec | None:
    """A method takes no `self`, also where it is read from the mock of its class."""
    owner = (_returned(holder) or holder).original
    found = attribute_type(evaluators(program)[0], (owner,), name)
    is_function = len(found) == 1 and type(found[0]) is Function
    return replace(holder, original=found[0]) if is_function else None


def _of_parameter(program: Program, function: Scope, parameter: v.Param) -> Spec | None:
    passing = [
        patch
        for patch in patches.patches_on(program, function)
        if patch.replaces and patch.replacement == NONE
    ]
    position = parameter.index - bool(function.receiver)
    if 0 <= position < len(passing):
        is_plain = all(patch.is_exact and patch.form != "multiple" for patch in passing)
        return _of_patches(program, passing, passing[position].id) if is_plain else None
    from smellscan.frameworks.pytest.model import suppliers

    makers = suppliers(program, function, parameter.index)
    given = results(makers[0]) if len(makers) == 1 else []
    return spec_at(program, makers[0], given[0]) if len(given) == 1 else None


def _of_patches(program: Program, among: Iterable[patches.Patch], call_id: Id) -> Spec | None:
    patch = next((patch for patch in among if patch.id == call_id), None)
    if patch is None or patch.form not in ("patch", "object") or patch.replacement != NONE:
        return None
    scope, options = patch.scope, options_of(patch.scope, call_id)
    given = next(
        (options[name] for name in ("autospec", "spec", "spec_set") if name in options), NONE
    )
    if given == NONE or "new_callable" in options:
        return None
    is_own = scope.literal(given) is True
    original = targets.replaced_type(program, patch) if is_own else type_of(program, scope, given)
    is_set = scope.literal(options.get("spec_set", NONE)) is True or given == options.get(
        "spec_set"
    )
    return _spec(original, scope, call_id, is_auto="autospec" in options, is_set=is_set)
