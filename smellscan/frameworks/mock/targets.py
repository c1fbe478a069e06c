"""What a patch must find in order to start, and what it may have replaced."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.mock import patches as calls
from smellscan.program.names.imports import follow
from smellscan.program.names.resolution import Binding, module_symbols
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.members import attribute_type
from smellscan.program.types.model import ClassValue, Function, Instance, Type
from smellscan.program.types.stores import project_stores

_MOCK_ASSERTIONS = ("assert_called", "assert_awaited", "assert_not_", "assert_any_", "assert_has_")
_MOCK_ATTRIBUTES = (
    "return_value", "side_effect", "called", "call_count", "call_args", "call_args_list",
    "mock_calls", "method_calls", "reset_mock", "await_count", "await_args", "await_args_list",
)  # fmt: skip


class Patch(Struct, frozen=True):
    """A replacement of `owner.a.b` that fails unless each of `names` exists."""

    scope: Scope
    call: Id
    place: Id  # the argument that spells the names
    owner: Type
    names: tuple[str, ...]


def patches(program: Program, module: Module) -> Iterator[Patch]:
    """Every patch in a module whose target is written out."""
    for patch in calls.module_patches(program, module):
        if not patch.is_exact:
            continue
        scope = patch.scope
        owner, path = _start(program, patch)
        names = path if _creates(scope, patch.id) else (*path, patch.name)
        if owner:
            yield Patch(scope, patch.id, patch.place, owner, names)


@query(on_cycle=frozenset())
def patched_names(program: Program, reader: Scope) -> frozenset[str]:
    """The last name of each target that may be replaced while a scope runs."""
    return frozenset(
        patch.name
        for patch in calls.module_patches(program, reader.module)
        if patch.form != "dict" and _may_apply(patch.scope, patch.scope.values[patch.id], reader)
    )


def replaced_type(program: Program, patch: calls.Patch) -> Type:
    """What a patch takes the place of; empty if that is not known."""
    found, path = _start(program, patch) if patch.is_exact else ((), ())
    for name in (*path, patch.name) if found else ():
        found = attribute_type(evaluators(program)[0], found, name)
    return found


def is_mock_member(name: str) -> bool:
    """Whether mocks record their calls, or are configured, under a name."""
    return name.startswith(_MOCK_ASSERTIONS) or name in _MOCK_ATTRIBUTES


def may_be_mock(program: Program, scope: Scope, read: v.Attr, owners: Type) -> bool:
    """Whether a patch in the same file may have put something else in place of a read's base."""
    patched = patched_names(program, scope)
    classes = {one.cls.name for one in owners if isinstance(one, (Instance, ClassValue))}
    if is_mock_member(read.name) and (patched or scope.module.is_test):
        return True
    return bool(patched) and not patched.isdisjoint(
        {*classes, *_names_behind(scope, read.base), *_makers(program, scope, read.base)}
    )


def _makers(program: Program, scope: Scope, value_id: Id, steps: int = 3) -> Iterator[str]:
    """The functions whose result the project stores in an attribute, or returns from a call."""
    value = scope.values[scope.origin(value_id)]
    given: list[tuple[Scope, Id]] = []
    if type(value) is v.Await:
        given = [(scope, value.value)]
    elif type(value) is v.Attr:
        given = [(store.scope, store.value) for store in project_stores(program, value.name)]
    elif type(value) is v.Call:
        yield scope.last_name(value.func)
        callee = type_of(program, scope, value.func)
        functions = (atom.scopes[-1] for atom in callee if type(atom) is Function)
        own = (function for function in functions if function.module.in_project)
        given = [(function, returned) for function in own for returned in function.body.returns]
    for giver, source in given if steps else ():
        if source != NONE:
            yield from _makers(program, giver, source, steps - 1)


def _may_apply(scope: Scope, patch: v.Value, reader: Scope) -> bool:
    """Within one top-level definition, decorators included; in tests, also from a fixture."""
    top = reader
    while top.parent and top.outer.parent:
        top = top.outer
    if top.parent is None:
        return scope is top
    first = min(top.outer.values[one].line for one in (*top.header.decorators, top.header.value))
    is_set_up = scope.kind == "function" and not scope.name.startswith("test")
    is_tested = reader.module.is_test or top.name.lower().startswith("test")
    return first <= patch.line <= top.header.end_line or (is_set_up and is_tested)


def _names_behind(scope: Scope, value_id: Id) -> Iterator[str]:
    """The names along `a.b().c`, through local variables."""
    while True:
        yield scope.last_name(value_id)
        value = scope.values[scope.origin(value_id)]
        if isinstance(value, (v.Attr, v.Outer)):
            yield value.name
        if not isinstance(value, (v.Attr, v.Call)):
            return
        value_id = value.base if type(value) is v.Attr else value.func


def _start(program: Program, patch: calls.Patch) -> tuple[Type, tuple[str, ...]]:
    """The object or module in which a target starts, and the attributes to read from there.

    mock imports as much of the path as it can, so `from .x import x` in a package does not hide
    the module `x` from it. monkeypatch tries each part as an attribute first.
    """
    if not patch.path:
        return type_of(program, patch.scope, patch.target), ()
    reads_first = patch.form in ("setattr", "delattr")
    for length in range(len(patch.path), 0, -1):
        module, missing = follow(program, patch.scope.module, 0, ".".join(patch.path[:length]))
        if module and not missing and not (reads_first and _is_hidden(program, patch, length)):
            return (module,), patch.path[length:]
    return (), ()


def _is_hidden(program: Program, patch: calls.Patch, length: int) -> bool:
    """Whether a package binds the name of its submodule to something else."""
    *parents, name = patch.path[:length]
    package = follow(program, patch.scope.module, 0, ".".join(parents))[0] if parents else None
    return package is not None and Binding in map(type, module_symbols(program, package, name))


def _creates(scope: Scope, call_id: Id) -> bool:
    """Whether a patch may have been told to add a name that is missing."""
    call = scope.values[call_id]
    assert type(call) is v.Call
    options = (
        (scope.argument(call, None, "create"), False),
        (scope.argument(call, 3, "raising"), True),
    )
    is_spread = any(not one.name for _, one in scope.each(call.keywords, v.Keyword))
    return is_spread or any(
        option != NONE and scope.literal(option) is not strict for option, strict in options
    )
