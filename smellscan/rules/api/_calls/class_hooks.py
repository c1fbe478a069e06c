"""What metaclasses, `__init_subclass__` and class decorators may do to a class's methods."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import Ancestor, metaclass
from smellscan.program.types.decorators import decorator_effect
from smellscan.program.types.inference import evaluators
from smellscan.rules.api._calls import records
from smellscan.rules.api._calls.binding import NO_LEEWAY, Leeway
from smellscan.rules.api._calls.runtime import (
    declared_in,
    only_functions,
    running,
    runtime_order,
    text_of,
)
from smellscan.rules.api._calls.wrappers import (
    decorator_sources,
    forwarding_leeway,
    is_transparent,
)

MAKES_CONSTRUCTOR = regex(r"""["']__(?:init|new)__["']|\.__(?:init|new)__\s*=|dataclass|attrs?\.""")
_ONLY_KEEP = ("register", "print", "append", "add", "query", "add_middleware")
WRAPS_METHODS = regex(r"callable\(|isfunction|FunctionType|getmembers|ismethod|__call__['\"]")


def keeps_constructor(program: Program, cls: Scope) -> bool:
    """Whether a class's decorators give back the class, with no constructor that cannot be read."""
    record = records.record_decorator(program, cls) if cls.header.decorators else None
    for decorator in cls.header.decorators:
        if (record and decorator == record[1]) or is_transparent(program, cls.outer, decorator):
            continue
        if cls.module.is_stub:
            if cls.outer.last_name(decorator) not in ("final", "disjoint_base", "deprecated"):
                return False
            continue
        effect = decorator_effect(evaluators(program)[0], cls.outer, decorator)
        sources = decorator_sources(program, cls.outer, decorator)
        if not (effect.keeps_signature and sources) or _shows(
            (s for s, _ in sources), MAKES_CONSTRUCTOR
        ):
            return False
        if not effect.keeps_identity and "__init__" not in cls.body.bindings:
            return False
    return True


def _shows(scopes: Iterable[Scope], pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(text_of(one)) for one in scopes)


def is_rewritten(program: Program, order: Sequence[Ancestor], pattern: re.Pattern[str]) -> bool:
    """Whether a metaclass, `__init_subclass__` or a class decorator may replace methods."""
    return any(isinstance(one, Scope) and _has_hook(program, one, pattern) for one in order)


def is_reassigned(program: Program, order: Sequence[Ancestor], method: str) -> bool:
    """Whether such a hook sets one method by its name, say to make it static."""
    name = re.escape(method)
    stored = rf"""(?:["']{name}["']\]|\.{name})\s*=[^=]|setattr\(\w+, ["']{name}["']"""
    return is_rewritten(program, order, re.compile(stored))


@query(on_cycle=True)
def _has_hook(program: Program, cls: Scope, pattern: re.Pattern[str]) -> bool:
    if cls.module.is_stub or cls.module.name == "abc":
        return False
    if pattern is WRAPS_METHODS and _is_handed_over(program, cls):
        return True
    hooks: list[Scope] = []
    for one in runtime_order(program, cls)[1:]:
        if (
            isinstance(one, Scope)
            and not one.module.is_stub
            and "__init_subclass__" in one.body.bindings
        ):
            hooks += [child for child in one.children if child.name == "__init_subclass__"]
    meta = metaclass(program, cls)
    if meta is not None and not isinstance(meta, Scope):
        return True
    for one in runtime_order(program, meta) if meta else ():
        if isinstance(one, Scope) and not one.module.is_stub and one.name != "ABCMeta":
            hooks += [child for child in one.children if child.name in ("__new__", "__init__")]
    if pattern is WRAPS_METHODS:
        hooks = [one for one in hooks if one.module.in_project]
        for decorator in cls.header.decorators if cls.module.in_project else ():
            if records.record_decorator(program, cls) is None:
                sources = decorator_sources(program, cls.outer, decorator)
                if not sources and not is_transparent(program, cls.outer, decorator):
                    return True
                hooks += [source for source, _ in sources]
    return _shows(hooks, pattern)


def _is_handed_over(program: Program, cls: Scope) -> bool:
    """Whether it is passed to a function, as if to a decorator, and the result is dropped."""
    if not cls.module.in_project:  # the bodies of its functions are not at hand
        passed = f"({cls.name})"
        text = program.libraries.text(Path(cls.module.path))
        if passed.isascii() and passed.encode() not in text:
            return False
        calls = (line for line in cls.module.lines if line.endswith(passed))
        return any(line.removesuffix(passed).lstrip().isidentifier() for line in calls)
    users = program.project.scopes_with("use:" + cls.name)
    scopes = [cls.module.scope, *(one for one in users if not one.module.is_test)]
    return any(
        scope.last_name(call_id) not in _ONLY_KEEP and scope.path(call.args[0]) == cls.name
        for scope in scopes
        for statement in scope.body.statements
        if statement.kind == "expr"
        for call_id, call in scope.each(statement.operands, v.Call)
        if len(call.args) == 1 and not call.keywords
    )


def metaclass_leeway(program: Program, cls: Scope) -> Leeway | None:
    """What a metaclass's `__call__` allows; None if it may do anything with the arguments."""
    meta = metaclass(program, cls)
    if meta is None:
        return NO_LEEWAY
    found = (
        declared_in(program, runtime_order(program, meta), "__call__")
        if isinstance(meta, Scope)
        else None
    )
    if found is None or (
        isinstance(meta, Scope) and meta.module.is_stub and not running(program, meta)
    ):
        return None
    if found[0].full_name == "builtins.type":
        return NO_LEEWAY
    defined = only_functions(program, found[1])
    if len(defined) != 1 or defined[0].header.decorators or defined[0].module.is_stub:
        return None
    function = defined[0]
    calls = [
        (function, call)
        for number, call in function.calls()
        if function.last_name(number) == "__call__"
    ]
    leeway = forwarding_leeway(program, function, calls, frozenset())
    is_plain = len(function.header.parameters) == 3 and all(
        len(call.args) == 1 for _, call in calls
    )
    # `super().__call__(*args)` leaves out `cls`, which moves nothing.
    return Leeway(leeway.keywords, leeway.adds_keywords, not is_plain) if leeway else None
