"""Finds the targets of `mock.patch` and `monkeypatch`, and follows them."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.dataflow.texts import WILDCARD, Texts
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import find_absolute
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue, Instance, Type

_SPELLINGS = ("patch", "object", "multiple", "dict", "setattr", "delattr", "spy")
_SIGNS = ("call:patch", "use:patch", "alias:patch", "call:setattr", "call:delattr", "call:spy")
_FORMS = {
    "patch": "patch",
    "patch.object": "object",
    "patch.multiple": "multiple",
    "patch.dict": "dict",
    "spy": "object",
}
_MOCK_ASSERTIONS = ("assert_called", "assert_awaited", "assert_not_", "assert_any_", "assert_has_")
_MOCK_ATTRIBUTES = (
    "return_value", "side_effect", "called", "call_count", "call_args", "call_args_list",
    "mock_calls", "method_calls", "reset_mock", "await_count", "await_args", "await_args_list",
)  # fmt: skip
_MOCK_MODULES = ("unittest.mock.", "mock.")
_FIXTURES = ("mocker", "class_mocker", "module_mocker", "session_mocker")
_PATCH_OPTIONS = ("target", "spec", "create", "spec_set", "autospec", "new_callable")


class Patch(Struct, frozen=True):
    """A replacement of `owner.a.b` that fails unless each of `names` exists."""

    scope: Scope
    call: Id
    place: Id  # the argument that spells the names
    owner: Type
    names: tuple[str, ...]


def patches(program: Program, module: Module) -> Iterator[Patch]:
    """Every patch in a module whose target is written out."""
    for scope, call_id, call, form in _patch_calls(program, module):
        yield from _patches_of(program, scope, call_id, call, form)


@query(on_cycle=frozenset())
def patched_names(program: Program, reader: Scope) -> frozenset[str]:
    """The last name of each target that may be replaced while a scope runs."""
    names: set[str] = set()
    for scope, _, call, form in _patch_calls(program, reader.module):
        if not _may_apply(scope, call, reader):
            continue
        if form == "multiple":
            names.update(one.name for _, one in scope.each(call.keywords, v.Keyword))
        elif form != "dict":
            places = _name_argument(scope, call, form), scope.argument(call, 0, "target")
            texts = (text for place in places for text in Texts(program).of(scope, place))
            names.update(text.rpartition(".")[2] for text in texts)
    return frozenset(names)


def may_be_mock(program: Program, scope: Scope, read: v.Attr, owners: Type) -> bool:
    """Whether a patch in the same file may have put something else in place of a read's base."""
    patched = patched_names(program, scope)
    classes = {one.cls.name for one in owners if isinstance(one, (Instance, ClassValue))}
    is_mock_api = read.name.startswith(_MOCK_ASSERTIONS) or read.name in _MOCK_ATTRIBUTES
    if is_mock_api and (patched or scope.module.is_test):
        return True
    return not patched.isdisjoint({*classes, *_names_behind(scope, read.base)})


def _may_apply(scope: Scope, patch: v.Call, reader: Scope) -> bool:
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


def _patch_calls(program: Program, module: Module) -> Iterator[tuple[Scope, Id, v.Call, str]]:
    index = module.facts.index
    if not any(key in index for key in _SIGNS):
        return
    is_aliased = "alias:patch" in index
    spelling = (one for name in _SPELLINGS for one in module.scopes_with("call:" + name))
    for scope in module.scopes if is_aliased else dict.fromkeys(spelling):
        for call_id, call in scope.calls():
            is_candidate = is_aliased or scope.last_name(call.func) in _SPELLINGS
            if is_candidate and (form := _form(program, scope, call)):
                yield scope, call_id, call, form


def _patches_of(
    program: Program, scope: Scope, call_id: Id, call: v.Call, form: str
) -> Iterator[Patch]:
    target = scope.argument(call, 0, "in_dict" if form == "dict" else "target")
    if target == NONE:
        return
    dotted = _text(program, scope, target)
    owner: Type = type_of(program, scope, target)
    path: tuple[str, ...] = ()
    last: list[tuple[Id, tuple[str, ...]]] = [(target, ())]
    if dotted:
        top, *rest = dotted.replace(":", ".").split(".")
        root = find_absolute(program, scope.module, top)
        if root is None or form == "object":
            return
        owner, path = (root,), tuple(rest)
    else:
        place = _name_argument(scope, call, form)
        name = _text(program, scope, place)
        last = [(place, (name,))] if name else []
    if form == "multiple":
        keywords = scope.each(call.keywords, v.Keyword)
        last = [(at, (one.name,)) for at, one in keywords if one.name not in ("", *_PATCH_OPTIONS)]
    for place, tail in last:
        names = (*path, *tail)
        yield Patch(scope, call_id, place, owner, names[:-1] if _creates(scope, call) else names)


def _name_argument(scope: Scope, call: v.Call, form: str) -> Id:
    keyword = {"object": "attribute", "setattr": "name"}.get(form)
    return scope.argument(call, 1, keyword) if keyword else NONE


def _text(program: Program, scope: Scope, value_id: Id) -> str:
    """The one string that a value is, perhaps built from constants; else empty."""
    texts = Texts(program).of(scope, value_id)
    text = next(iter(texts)) if len(texts) == 1 else ""
    return "" if WILDCARD in text else text


def _creates(scope: Scope, call: v.Call) -> bool:
    """Whether a patch may have been told to add a name that is missing."""
    options = (
        (scope.argument(call, None, "create"), False),
        (scope.argument(call, 3, "raising"), True),
    )
    is_spread = any(not one.name for _, one in scope.each(call.keywords, v.Keyword))
    return is_spread or any(
        option != NONE and scope.literal(option) is not strict for option, strict in options
    )


def _form(program: Program, scope: Scope, call: v.Call) -> str:
    """Which of "patch", "object", "multiple", "dict" and "setattr" a call is; else empty."""
    receiver, _, rest = scope.path(call.func).removeprefix("self.").partition(".")
    if rest in ("setattr", "delattr") and _is_monkeypatch(scope, call, receiver):
        return "setattr"
    names = {rest} if receiver in _FIXTURES else set()
    for name in dotted_names(program, scope, call.func):
        if name.endswith(("MonkeyPatch.setattr", "MonkeyPatch.delattr")):
            return "setattr"
        names |= {name.removeprefix(one) for one in _MOCK_MODULES if name.startswith(one)}
    return next((form for name, form in _FORMS.items() if name in names), "")


def _is_monkeypatch(scope: Scope, call: v.Call, receiver: str) -> bool:
    """The fixture, or what `with monkeypatch.context()` binds."""
    method = scope.get(call.func, v.Attr)
    entered = scope.get(scope.origin(method.base), v.Entered) if method else None
    source = scope.source(entered.manager) if entered else receiver
    return "monkeypatch" in source.lower()
