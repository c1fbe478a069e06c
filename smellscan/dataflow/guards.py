"""What may keep a use from running: the tests around it, skips and unevaluated annotations."""

import re
from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.dataflow.catching import exception_names
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.names.version_tests import truth
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query

_ABOUT_ENVIRONMENT = regex(
    r"version|platform|^_*(?:is_)?(?:py|python)_?\d|^_*(?:(?:is|on)_?)?(?:win(?:dows|32)?|mswindows|"
    r"mac(?:os)?|osx|darwin|linux|posix|unix|pypy|jython|cpython|wasm|emscripten|frozen)$|"
    r"^find_spec$|^python_implementation$|^implementation$|^system$|^uname$|_(?:lt|le|gt|ge|under)_?\d",
    re.IGNORECASE,
)
_ABOUT_AVAILABILITY = regex(r"^_*(?:has|have)_|_(?:available|installed)$", re.IGNORECASE)
_REQUIREMENT = regex(r"\b(?:require|needs_)")
_MAX_FLAG_DEPTH = 3


def is_for_type_checkers(scope: Scope, item: v.Value) -> bool:
    """Whether it is under `if TYPE_CHECKING`, and so never runs."""
    return any(
        holds and inner.last_name(test) in ("TYPE_CHECKING", "MYPY")
        for inner, test, holds in tests_around(scope, item)
    )


@query(on_cycle=frozenset())
def bound_for_type_checkers(program: Program, module: Module) -> frozenset[str]:
    """The names that a module binds under `if TYPE_CHECKING` and nowhere else."""
    top = module.scope
    bindings = top.body.bindings
    if "use:TYPE_CHECKING" not in module.facts.index and "TYPE_CHECKING" not in bindings:
        return frozenset()
    return frozenset(
        name
        for name, ids in bindings.items()
        if all(
            top.values[one].context and is_for_type_checkers(top, top.values[one]) for one in ids
        )
    )


def is_never_evaluated(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether it is in an annotation that Python keeps as text, or does not keep."""
    if not any(context.kind is Within.ANNOTATION for context in scope.contexts(item)):
        return False
    is_postponed = "import:__future__" in scope.module.facts.index
    is_lazy = program.libraries.environment.version >= (3, 14)
    is_alias = any(one.kind == "type" and one.line == item.line for one in scope.body.statements)
    is_local = scope.kind == "function" and any(
        one.kind == "annassign" and one.line <= item.line <= one.end_line
        for one in scope.body.statements
    )
    return is_postponed or is_lazy or is_alias or is_local


def may_not_run_here(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether a use is dead, or is meant for another version, platform or set of packages."""
    environment = program.libraries.environment
    for inner, place in scope.outwards(item, through_functions=True):
        if any(context.kind is Within.DEAD for context in inner.contexts(place)):
            return True
        if inner.definition and any(_is_skip(inner.outer, one) for one in inner.header.decorators):
            return True
    for inner, test, holds in tests_around(scope, item):
        known = truth(environment, inner, test)
        constant = inner.get(test, v.Const)
        if known == (not holds) or (constant and bool(constant.value) != holds):
            return True
        is_asserted = inner.body.statements[inner.statement_of(test)].kind == "assert"
        if known is None and not is_asserted and _is_about_environment(program, inner, test, 0):
            return True
    return (
        is_for_type_checkers(scope, item)
        or _is_fallback(scope, item)
        or _is_contradicted(scope, item)
    )


def tests_around(scope: Scope, item: v.Value) -> Iterator[tuple[Scope, Id, bool]]:
    """Each test that decides whether a use runs or its function is defined, with its outcome."""
    for inner, place in scope.outwards(item, through_functions=True):
        for context in inner.contexts(place):
            if context.kind in (Within.TEST, Within.PASSED):
                test, holds = context.value, context.holds
                while (negation := inner.get(test, v.Unary)) and negation.op == "not":
                    test, holds = negation.operand, not holds
                yield inner, test, holds


def parts_of_test(scope: Scope, test: Id) -> Iterator[Id]:
    """A test and the expressions within it, without following names."""
    pending = [test]
    while pending:
        value_id = pending.pop()
        value = scope.get(value_id, v.Value)
        if value is not None:
            yield value_id
        if isinstance(value, (v.Logical, v.Compare)):
            pending += value.operands
        elif type(value) is v.Unary:
            pending.append(value.operand)
        elif isinstance(value, (v.Attr, v.Subscript)):
            pending.append(value.base)
        elif type(value) is v.Call:
            pending += (value.func, *value.args)


def _is_skip(scope: Scope, decorator: Id) -> bool:
    name = scope.last_name(decorator).lower()
    spelled = scope.source(decorator).partition("(")[0]
    is_requirement = _REQUIREMENT.search(spelled) or _ABOUT_ENVIRONMENT.search(name)
    is_conditional = scope.module.is_test and bool(is_requirement)
    return is_conditional or name.startswith(("skip", "xfail", "expectedfailure"))


def _is_contradicted(scope: Scope, item: v.Value) -> bool:
    """Whether it runs only if one test is both true and false."""
    outcomes: dict[str, bool] = {}
    for inner, test, holds in tests_around(scope, item):
        compare = inner.get(test, v.Compare)
        if inner is scope and compare and compare.ops in (["is"], ["is not"]):
            left, right = (
                inner.get(one, v.Local) or inner.get(one, v.Const) for one in compare.operands
            )
            if type(left) is v.Local and type(right) is v.Const:
                key = f"{inner.reaching(left.value)} {right.value}"
                is_same = holds == (compare.ops == ["is"])
                if outcomes.setdefault(key, is_same) != is_same:
                    return True
    return False


def _is_fallback(scope: Scope, item: v.Value) -> bool:
    """In a handler for a missing name: the way that an older or newer version does it."""
    missing = {"ImportError", "ModuleNotFoundError", "AttributeError", "NameError", "TypeError"}
    return any(
        context.kind is Within.HANDLER and exception_names(inner, context.value) <= missing
        for inner, place in scope.outwards(item, through_functions=True)
        for context in inner.contexts(place)
    )


def _is_about_environment(program: Program, scope: Scope, test: Id, depth: int) -> bool:
    for part in parts_of_test(scope, test):
        value = scope.values[part]
        if not isinstance(value, (v.Local, v.Outer, v.Attr)):
            continue
        if scope.path(part) in ("os.name", "sys.modules"):
            return True
        if _ABOUT_ENVIRONMENT.search(value.name) and not _is_plain_data(scope, part):
            return True
        symbols = reference_symbols(program, scope, part) if depth < _MAX_FLAG_DEPTH else ()
        for symbol in symbols:
            if type(symbol) is Binding and any(
                _is_about_environment(program, inner, one, depth + 1)
                for inner, one in _tests_behind(symbol)
            ):
                return True
    return False


def _tests_behind(binding: Binding) -> Iterator[tuple[Scope, Id]]:
    """The tests whose outcome a flag holds."""
    scope, bound = binding.scope, binding.bound
    if bound and _is_flag(scope, bound):
        yield scope, bound.value
        yield from ((inner, test) for inner, test, _ in tests_around(scope, bound))


def _is_plain_data(scope: Scope, reference: Id) -> bool:
    """An argument, or a field of one: the "version" of a document, the "platform" of a ticket."""
    root = reference
    while inner := scope.get(root, v.Attr):
        root = inner.base
    is_own = scope.method_of_self(root) is not None
    is_dunder = scope.last_name(reference).startswith("__")
    return not (is_own or is_dunder) and isinstance(
        scope.values[scope.origin(root)], (v.Param, v.Element, v.Subscript)
    )


def _is_flag(scope: Scope, bound: v.Bound) -> bool:
    """A name that holds the outcome of a test, so that testing it repeats that test."""
    value = scope.get(bound.value, v.Value)
    if type(value) is v.Const:
        return isinstance(value.value, bool) and scope.kind == "module"
    if type(value) is v.Call:
        return scope.kind == "module" or scope.last_name(value.func) in ("system", "startswith")
    return isinstance(value, (v.Compare, v.Logical, v.Unary, v.Attr))


def is_behind_availability_flag(scope: Scope, item: v.Value) -> bool:
    """Whether a test of a name such as `HAS_REDIS` decides if this runs."""
    return any(
        _ABOUT_AVAILABILITY.search(inner.last_name(part))
        for inner, test, _ in tests_around(scope, item)
        for part in parts_of_test(inner, test)
    )
