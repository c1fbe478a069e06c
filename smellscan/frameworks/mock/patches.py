"""Recognises the calls of `patch`, `mocker.patch` and `monkeypatch.setattr`, and their kin."""

import re
from collections.abc import Iterator

from msgspec import Struct

from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.evaluate import ANYTHING, WILDCARD, constants, patterns
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.checks import Testing
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_SIGNS = ("call:patch", "use:patch", "alias:patch", "call:setattr", "call:delattr", "call:spy")
_REPLACING = ("patch", "object", "multiple", "setattr")
_OPTIONS = ("", "target", "spec", "create", "spec_set", "autospec", "new_callable")


class Patch(Struct, frozen=True):
    """One name that a call patches. The `Id`s are values of `scope`."""

    scope: Scope
    id: Id  # the call
    form: str  # see `patchers` in `rules/knowledge/testing.toml`
    target: Id  # the first argument: the object that is patched, or a dotted path
    path: tuple[str, ...]  # of a dotted path, the parts before `name`; else empty
    name: str  # may hold a WILDCARD
    place: Id  # the argument that spells the name
    replacement: Id  # NONE for a new mock
    is_exact: bool  # the path and the name can be no others

    @property
    def owner(self) -> str:
        """The last name of the module, class or object."""
        return self.path[-1] if self.path else self.scope.last_name(self.target)

    @property
    def replaces(self) -> bool:
        """Whether it puts a stand-in there, rather than watching, deleting or filling it."""
        return self.form in _REPLACING

    def covers(self, scope: Scope, value_id: Id) -> bool:
        """Whether it is in force where a test evaluates a value."""
        statement = self.scope.statement_of(self.id)
        is_block = self.scope.body.statements[statement].kind == "with"
        if scope is not self.scope:
            return not is_block or bool(self.scope.body.yields)
        return value_id > self.id and (not is_block or value_id in scope.value_range(statement))


@query(on_cycle=())
def patches_in(program: Program, scope: Scope) -> tuple[Patch, ...]:
    """The patches in a scope, the decorators of what it defines included."""
    return tuple(
        patch
        for call_id, call in scope.calls()
        if (form := _form(program, scope, call))
        for patch in _patches(program, scope, call_id, call, form)
    )


@query(on_cycle=())
def patches_on(program: Program, function: Scope) -> tuple[Patch, ...]:
    """The patches that decorate a function or its class, in the order that they pass mocks."""
    return tuple(
        patch
        for decorated in filter(None, (function, function.owner))
        for call_id, call in decorated.outer.each(decorated.header.decorators[::-1], v.Call)
        if (form := _form(program, decorated.outer, call))
        for patch in _patches(program, decorated.outer, call_id, call, form)
    )


def passed_mocks(program: Program, function: Scope) -> int:
    """How many mocks its decorators pass to a function, ahead of its other arguments."""
    patches = patches_on(program, function)
    return len({patch.id for patch in patches if patch.replaces and patch.replacement == NONE})


def module_patches(program: Program, module: Module) -> Iterator[Patch]:
    """The patches anywhere in a module."""
    index = module.facts.index
    if not any(key in index for key in _SIGNS):
        return
    numbers = sorted({at for name in _last_names(program) for at in index.get("call:" + name, ())})
    for scope in module.scopes if "alias:patch" in index else map(module.numbered, numbers):
        yield from patches_in(program, scope)


def is_patching(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a call puts a stand-in in the place of something."""
    return _form(program, scope, call) in _REPLACING


@query(on_cycle=())
def _last_names(program: Program) -> tuple[str, ...]:
    patchers = program.knowledge.load(Testing).patchers
    return tuple(dict.fromkeys(dotted.rpartition(".")[2] for dotted in patchers))


def _form(program: Program, scope: Scope, call: v.Call) -> str:
    if spelled_name(scope, call) not in _last_names(program):
        return ""
    patchers = program.knowledge.load(Testing).patchers
    return next(filter(None, map(patchers.get, _callee_names(program, scope, call.func))), "")


def _callee_names(program: Program, scope: Scope, callee: Id) -> Iterator[str]:
    """Helpers are handed fixtures under the same names, and there those have no known type."""
    method = scope.get(callee, v.Attr)
    entered = scope.get(scope.origin(method.base), v.Entered) if method else None
    opening = scope.get(entered.manager, v.Call) if entered else None
    opener = scope.get(opening.func, v.Attr) if opening else None
    if method and opener and opener.name == "context":  # gives another of the same kind
        path = f"{scope.path(opener.base)}.{method.name}"
        yield from (f"{name}.{method.name}" for name in dotted_names(program, scope, opener.base))
    else:
        path = scope.path(callee)
    receiver, _, rest = path.removeprefix("self.").partition(".")
    for fixture, cls in program.knowledge.load(Testing).fixtures.items():
        if fixture in receiver.lower():
            yield f"{cls}.{rest}"
    yield from sorted(dotted_names(program, scope, callee))


def _patches(
    program: Program, scope: Scope, call_id: Id, call: v.Call, form: str
) -> Iterator[Patch]:
    target = scope.argument(call, 0, "in_dict" if form == "dict" else "target")
    is_object = form in ("object", "spy")
    texts = ANYTHING if is_object else patterns(constants(program, scope, target))
    paths = [()] if texts == ANYTHING else [_parts(scope, target, text) for text in sorted(texts)]
    is_exact = len(paths) == 1 and (texts == ANYTHING or WILDCARD not in "".join(texts))
    for path in paths if target != NONE else ():
        if form == "multiple":
            for place, word in scope.each(call.keywords, v.Keyword):
                if word.name not in _OPTIONS:
                    named = word.name, place, word.value
                    yield Patch(scope, call_id, form, target, path, *named, is_exact)
        elif path or form in ("patch", "dict"):
            *owners, name = path or (WILDCARD,)
            named = name, target, _replacement(scope, call, 1)
            yield Patch(
                scope, call_id, form, target, tuple(owners), *named, is_exact and bool(owners)
            )
        else:
            place = scope.argument(call, 1, "attribute" if form == "object" else "name")
            names = sorted(patterns(constants(program, scope, place)))
            for name in names:
                is_one = len(names) == 1 and WILDCARD not in name
                named = name, place, _replacement(scope, call, 2)
                yield Patch(scope, call_id, form, target, (), *named, is_one)


def _replacement(scope: Scope, call: v.Call, position: int) -> Id:
    return max(scope.argument(call, position, "new"), scope.argument(call, None, "value"))


def _parts(scope: Scope, target: Id, text: str) -> tuple[str, ...]:
    if text.startswith(WILDCARD) and re.match(r"""f["']\{__name__\}""", scope.source(target)):
        text = scope.module.name + text[1:]
    return tuple(text.replace(":", ".").split("."))
