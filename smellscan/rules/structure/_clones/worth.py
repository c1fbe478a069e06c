"""What making a function of a block would cost, and whether it would say anything."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from smellscan.facts import values as v
from smellscan.facts.shapes import tokens_of
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry
from smellscan.rules.structure._clones.differences import behaviour
from smellscan.rules.structure._clones.index import Place, scope_at
from smellscan.rules.structure._clones.steps import (
    LITERAL,
    Block,
    Step,
    literals_in,
    steps_at,
    steps_in,
)
from smellscan.rules.structure._clones.substitution import Listing, escaping
from smellscan.rules.structure._splits import leaves_loop, table_row

_CONTAINER_CALLS = frozenset(
    {"get()", "append()", "add()", "setdefault()", "items()", "keys()", "values()", "set()"}
)
_ARITHMETIC = frozenset({"-", "*", "/", "//", "%", "**", "<", "<=", ">", ">="})
_DECISIONS = {"if": 1, "except": 1, "case": 1, "or": 1, "and": 1, "for": 2, "while": 2, "in": 2}
_BARE = frozenset({"try", "except", "pass"})


class Substance(NamedTuple):
    """What two copies would have to keep in step, logging and text output aside."""

    verbatim: int  # statements that are equal down to their literals
    tokens: int  # in those
    identical: float  # their share of the larger copy's tokens
    varying: int  # literals that the other lacks
    working: int  # statements that compute or steer, whatever their literals
    decisions: int  # a loop counts twice
    lookups: int  # those that are further arms of a table of constants
    loops: bool  # a comprehension counts


def substance(program: Program, block: Block, other: Block) -> Substance:
    """Measure a block against one copy of it."""
    own, its = ([it for it in steps_in(program, one) if not it.output] for one in (block, other))
    mine, theirs = (
        Counter((step.kind, step.tokens) for step in steps if step.kind not in _BARE)
        for steps in (own, its)
    )
    shared = mine & theirs
    scope = scope_at(program, block.place)
    return Substance(
        shared.total(),
        _mass(shared),
        _mass(shared) / max(_mass(mine), _mass(theirs), 1),
        len(literals_in(own).keys() - literals_in(its)),
        sum(step.works for step in own),
        sum(map(_decisions, own)),
        sum(_is_lookup(scope, step) for step in own),
        any(_decisions(step) == _DECISIONS["for"] for step in own),
    )


def _mass(steps: Counter[tuple[str, tuple[str, ...]]]) -> int:
    """The tokens of some steps, each with one for its keyword."""
    return sum((1 + len(tokens)) * count for (_, tokens), count in steps.items())


def varying_literals(program: Program, block: Block, other: Block) -> Iterator[str]:
    """Those that a block has where the same statement of a copy has others."""

    def form(step: Step) -> tuple[str, ...]:
        return step.kind, *(token for token in step.tokens if token[0] != LITERAL)

    own, its = ([it for it in steps_in(program, one) if not it.is_log] for one in (block, other))
    verbatim = {step.tokens for step in own} & {step.tokens for step in its}
    forms = {form(step) for step in its if step.tokens not in verbatim}
    changed = literals_in(step for step in own if form(step) in forms)
    theirs = literals_in(its)
    return (literal[1:] for literal in changed if literal not in theirs)


def _decisions(step: Step) -> int:
    """Those within an expression count too: a comprehension, a default."""
    inner = max((_DECISIONS.get(token, 0) for token in step.tokens), default=0)
    return 0 if step.kind == "assert" else _DECISIONS.get(step.kind, inner)


def _is_lookup(scope: Scope, step: Step) -> bool:
    """Whether a step is a further arm of a table, which only picks a constant."""
    row = [scope.body.statements[at] for at in table_row(scope, step.statement)[1:]]
    return bool(row) and all(
        one.kind in ("return", "assign")
        and (scope.get(one.operands[0], v.Const) or scope.last_name(one.operands[0]).isupper())
        for one in row
    )


def calls_own_versions(program: Program, block: Block, other: Block) -> bool:
    """Whether two blocks call one name, which each of their modules defines in its own way."""
    if block.place.path == other.place.path:
        return False
    own, its = (
        {name for it in steps_in(program, one) for name in it.tokens if name + "()" in it.calls}
        for one in (block, other)
    )
    for name in sorted(own & its):
        mine, theirs = (_function_named(program, one.place.path, name) for one in (block, other))
        if mine and theirs and behaviour(program, mine) != behaviour(program, theirs):
            return True
    return False


def _function_named(program: Program, path: str, name: str) -> Place | None:
    module = program.project.module(path)
    for scope in module.scopes_with("def:" + name) if module else ():
        if scope.kind == "function" and scope.outer.kind == "module":
            return Place(path, scope.number)
    return None


def is_idiom(program: Program, block: Block) -> bool:
    """Whether a part of a function only moves items between containers, as grouping does."""
    return not is_whole_body(program, block) and all(
        _CONTAINER_CALLS.issuperset(step.calls) and _ARITHMETIC.isdisjoint(step.tokens)
        for step in steps_in(program, block)
    )


def is_liftable(program: Program, block: Block) -> bool:
    """Whether a block is a whole body, or is mostly work with no jump out but one `return`."""
    scope, every = scope_at(program, block.place), steps_at(program, block.place)
    steps = every[block.start : block.stop]
    if is_whole_body(program, block):
        return True
    statements = scope.body.statements
    first = statements[steps[0].statement]
    if scope.module.lines[first.line - 1].lstrip().startswith("elif"):
        return False
    if leaves_loop(statements, steps[0].statement, steps[-1].statement + 1):
        return False
    if block.stop < len(every) and sum(step.kind == "return" for step in steps) > 1:
        return False
    counted = [step for step in steps if step.kind not in ("try", "except") and not step.is_log]
    return 3 * sum(step.works for step in counted) >= 2 * len(counted)


def parameter_count(program: Program, block: Block, other: Block) -> int:
    """The locals that a block takes in, and its literals that another lacks. Wording is neither."""
    own, its = (
        [step for step in steps_in(program, copy) if not step.is_log and step.kind != "raise"]
        for copy in (block, other)
    )
    is_written_first: dict[str, bool] = {"self": True}
    for name, is_write in (one for step in own for one in step.names):
        is_written_first.setdefault(name, is_write)
    varying = literals_in(own).keys() - literals_in(its)
    return sum(not is_write for is_write in is_written_first.values()) + len(varying)


def result_count(program: Program, block: Block) -> int:
    """The locals that a block assigns and the code after it reads."""
    return len(escaping(Listing(scope_at(program, block.place), steps_in(program, block)), NONE))


def is_whole_body(program: Program, block: Block) -> bool:
    """Whether a block is all that its function does."""
    return block.stop - block.start == len(steps_at(program, block.place))


def closure_tokens(program: Program, block: Block) -> tuple[str, ...]:
    """The tokens of the functions that a block defines, each of which is only one step of it."""
    scope = scope_at(program, block.place)
    defining = {step.statement for step in steps_in(program, block) if step.kind == "def"}
    inner = (
        child for child in scope.children if scope.statement_of(child.header.value) in defining
    )
    return tuple(token for child in inner for token in tokens_of(child.values)[0] if token)


def are_siblings(program: Program, one: Place, other: Place) -> bool:
    """Whether two methods each override one of a shared base, as back ends do."""
    own, its = scope_at(program, one), scope_at(program, other)
    if own.name != its.name or own.name == "__init__" or not (own.owner and its.owner):
        return False
    bases = ancestry(program, its.owner)[1:]
    return any(
        isinstance(base, Scope) and base in bases and own.name in base.body.bindings
        for base in ancestry(program, own.owner)[1:]
    )
