"""The steps of a function in full, for checking and showing what the hashes suggest."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import words_of
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.shapes import LOG, does_work, output_kind, steps_of, tokens_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.structure._clones.index import Place, scope_at

READ, WRITE = "$", "="  # the tokens of a local name
LITERAL = "#"  # starts the token of a literal

_LOCAL_TOKENS = frozenset({READ, WRITE})
_LEAST_VARIETY = 4  # different working steps; fewer make a table written as statements
_STEERING = frozenset({"if", "for", "while", "with", "try", "match"})


class Step(Struct, frozen=True, gc=False):
    """One statement or clause, without those nested in it."""

    statement: int
    kind: str
    tokens: tuple[str, ...]  # operands first, with literals, and locals as READ and WRITE
    names: tuple[tuple[str, bool], ...]  # each local in turn, and whether it is written
    calls: tuple[str, ...]  # each called name, followed by "()"
    output: str  # see `facts.shapes.output_kind`
    works: bool
    awaits: bool

    @property
    def is_log(self) -> bool:
        """Whether it only logs or prints."""
        return self.output == LOG


class Block(NamedTuple):
    """Whole statements that follow one another, as a range of steps."""

    place: Place
    start: int
    stop: int


@query(on_cycle=[])
def steps_at(program: Program, place: Place) -> list[Step]:
    """One for each step of the place's shape."""
    scope = scope_at(program, place)
    body = scope.body
    values: list[Any] = body.values
    exact, loose = tokens_of(values)
    steps = []
    for number, statement, start, stop in steps_of(body):
        tokens, names, awaits = [], [], False
        operations = list(filter(None, loose[start:stop]))
        has_operations = bool(operations)
        for at in range(start, stop):
            value, token = values[at], exact[at]
            kind = type(value)
            if kind is v.Defined and scope.children[value.index].kind == "lambda":
                inner, inner_operations = tokens_of(scope.children[value.index].values)
                tokens += [one for one in inner if one not in ("", READ, WRITE)]
                operations += filter(None, inner_operations)
            elif token:
                tokens += [token] * (len(value.operands) - 1 if kind is v.Logical else 1)
                if token in _LOCAL_TOKENS:
                    names.append((value.name, token == WRITE))
            elif kind is v.Const:
                tokens.append(LITERAL + repr(value.value))
            elif kind is v.Outer:
                tokens.append(LITERAL + value.name)
            elif kind is v.Await or (kind is v.Entered and value.is_async):
                awaits = True
        output = output_kind(values, statement)
        works = not output and does_work(statement, has_operations)
        name = "assign" if statement.kind == "annassign" else statement.kind
        calls = tuple([token for token in operations if token[-1] == ")"]) if operations else ()
        steps.append(Step(number, name, tuple(tokens), tuple(names), calls, output, works, awaits))
    return steps


def steps_in(program: Program, block: Block) -> list[Step]:
    """The steps of a block."""
    return steps_at(program, block.place)[block.start : block.stop]


def literals_in(steps: Iterable[Step]) -> dict[str, None]:
    """The tokens of the literals and named constants of some steps, in order."""
    return {token: None for step in steps for token in step.tokens if token[0] == LITERAL}


@query(on_cycle=frozenset())
def literals_at(program: Program, place: Place) -> frozenset[str]:
    """The literals and named constants of a place, but for those in logging and errors.

    Most candidates fail on these, so they are found without making the steps.
    """
    body = scope_at(program, place).body
    values, literals = body.values, set()
    for _, statement, start, stop in steps_of(body):
        if statement.kind != "raise" and output_kind(values, statement) != LOG:
            for value in values[start:stop]:
                if type(value) is v.Const:
                    literals.add(LITERAL + repr(value.value))
                elif type(value) is v.Outer and value.name.isupper():
                    literals.add(LITERAL + value.name)
    return frozenset(literals)


def is_named_constant(token: str) -> bool:
    """Whether a token stands for a name such as `MAX_SIZE`."""
    return token[0] == LITERAL and token[1:].isidentifier() and token.isupper()


class Renaming:
    """Follows which local of one copy stands for which of another."""

    def __init__(self) -> None:
        self._forth: dict[str, str] = {}
        self._back: dict[str, str] = {}

    def agrees(self, one: Step, other: Step) -> bool:
        """Take in the next pair of like steps. False if their variables or lambdas differ."""
        agreed = len(one.names) == len(other.names) and one.calls == other.calls
        for (mine, is_write), (theirs, _) in zip(one.names, other.names, strict=False):
            if is_write:
                self._forth[mine], self._back[theirs] = theirs, mine
            elif (
                self._forth.setdefault(mine, theirs) != theirs
                or self._back.setdefault(theirs, mine) != mine
            ):
                agreed = False
        return agreed


def span(scope: Scope, steps: Sequence[Step]) -> Location:
    """The text from the first of some steps to the end of the last."""
    statements = scope.body.statements
    first, last = statements[steps[0].statement], statements[steps[-1].statement]
    return Location(scope.module.path, first.line, first.col + 1, last.end_line, last.end_col + 1)


def are_twins(program: Program, one: Scope, other: Scope) -> bool:
    """Whether two functions are named as the synchronous and asynchronous forms of one thing."""

    def stem(name: str) -> str:
        flavours = lexicon(program).design.flavours
        return " ".join(word for word in words_of(name) if word not in flavours)

    if is_async(one) != is_async(other):
        plain, awaited = (stem(scope.name) for scope in sorted((one, other), key=is_async))
        return awaited in (plain, "a" + plain)
    # Namesakes in `Client` and `AsyncClient`, or in `_sync/pool.py` and `_async/pool.py`.
    names = [(one.qualname, other.qualname), (one.full_name, other.full_name)]
    return one.name == other.name and any(
        words_of(own) != words_of(its) and stem(own) == stem(its) for own, its in names
    )


def is_async(scope: Scope) -> bool:
    """Whether a scope is an `async def`."""
    return bool(scope.definition and scope.definition.is_async)


def is_logic(steps: Sequence[Step]) -> bool:
    """Whether steps do varied work, and branch or feed one another, unlike declarations."""
    variety = {
        (step.kind, *(token for token in step.tokens if token[0] not in (LITERAL, "(")))
        for step in steps
        if step.works
    }
    if len(variety) < _LEAST_VARIETY:
        return False
    written: set[str] = set()
    for step in steps:
        if step.kind in _STEERING:
            return True
        if step.works and any(name in written and not is_write for name, is_write in step.names):
            return True
        written.update(name for name, is_write in step.names if is_write)
    return False
