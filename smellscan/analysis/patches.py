"""Finds the targets of `mock.patch` and `monkeypatch`, and follows them."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.callgraph import dotted_names
from smellscan.program.imports import find_absolute
from smellscan.program.inference import type_of
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.program.types import Type

_SPELLINGS = ("patch", "object", "multiple", "setattr", "delattr", "spy")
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
    keys = ["call:" + name for name in _SPELLINGS]
    aliased = module.scopes if "alias:patch" in module.facts.index else []
    for scope in dict.fromkeys(
        [*(one for key in keys for one in module.scopes_with(key)), *aliased]
    ):
        for call_id, call in scope.calls():
            if aliased or scope.last_name(call.func) in _SPELLINGS:
                yield from _patches_of(program, scope, call_id, call)


def _patches_of(program: Program, scope: Scope, call_id: Id, call: v.Call) -> Iterator[Patch]:
    form = _form(program, scope, call)
    target = scope.argument(call, 0, "target")
    if not form or target == NONE:
        return
    may_create = scope.argument(call, None, "create") != NONE or (
        scope.argument(call, None, "raising") != NONE
    )
    dotted = scope.literal(target)
    owner: Type = type_of(program, scope, target)
    path: tuple[str, ...] = ()
    if isinstance(dotted, str):
        top, *rest = dotted.replace(":", ".").split(".")
        root = find_absolute(program, scope.module, top)
        if root is None or form == "object":
            return
        owner, path = (root,), tuple(rest)
    last: list[tuple[Id, tuple[str, ...]]] = [(target, ())]
    if form == "multiple":
        keywords = scope.each(call.keywords, v.Keyword)
        last = [(at, (one.name,)) for at, one in keywords if one.name not in ("", *_PATCH_OPTIONS)]
    elif not isinstance(dotted, str):
        place = scope.argument(call, 1, "attribute" if form == "object" else "name")
        name = scope.literal(place) if place != NONE and form != "patch" else None
        last = [(place, (name,))] if isinstance(name, str) else []
    for place, tail in last:
        names = (*path, *tail)
        yield Patch(scope, call_id, place, owner, names[:-1] if may_create else names)


def _form(program: Program, scope: Scope, call: v.Call) -> str:
    """Which of "patch", "object", "multiple" and "setattr" a call is; else empty."""
    receiver, _, rest = scope.path(call.func).removeprefix("self.").partition(".")
    if receiver == "monkeypatch" and rest in ("setattr", "delattr"):
        return "setattr"
    names = {rest} if receiver in _FIXTURES else set()
    for name in dotted_names(program, scope, call.func):
        if name in ("pytest.MonkeyPatch.setattr", "pytest.MonkeyPatch.delattr"):
            return "setattr"
        names |= {name.removeprefix(one) for one in _MOCK_MODULES if name.startswith(one)}
    forms = {
        "patch": "patch",
        "patch.object": "object",
        "patch.multiple": "multiple",
        "spy": "object",
    }
    return next((form for name, form in forms.items() if name in names), "")
