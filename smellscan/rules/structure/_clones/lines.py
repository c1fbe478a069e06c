"""A function's steps in one form, whichever of several ways it was written in."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.structure._clones.index import Place, scope_at
from smellscan.rules.structure._clones.steps import LITERAL, READ, WRITE, Step, steps_at

Tokens = tuple[str, ...]

_LEAVING = frozenset({"return", "raise", "continue", "break"})
_TIDYING = ((READ, ".strip"), (READ, ".lstrip"), (READ, ".rstrip"), (READ, ".lower"))


class Line(NamedTuple):
    """A step that bears on behaviour."""

    step: Step
    level: tuple[str, ...]  # the blocks that it is in
    text: Tokens  # its kind, then its tokens


@query(on_cycle=[])
def lines_at(program: Program, place: Place) -> list[Line]:
    """The steps but for logging and the wording of errors, with `x = E; return x` as one."""
    lines: list[Line] = []
    scope = scope_at(program, place)
    owner, levels = scope.owner.name if scope.owner else "", _levels(scope)
    for step in steps_at(program, place):
        if step.is_log or step.kind == "pass" or step.calls == ("getLogger()",):
            continue
        step, level = _without_receiver(step, scope), levels[step.statement]
        step = replace(step, tokens=tuple(map(_as_number, _unqualified(step.tokens, owner))))
        if step.kind == "with" and step.calls == ("suppress()",):
            caught = (token for token in step.tokens if token[0].isupper())
            step = replace(step, kind="except", tokens=tuple(caught), calls=())
        if step.kind == "except":
            step = replace(step, tokens=tuple(sorted(step.tokens, key=_caught_first)))
        if step.kind == "raise":
            raised = step.tokens[:1] if step.tokens[:1] != (READ,) else ()
            step = replace(step, tokens=raised, names=())
        if lines and lines[-1].level == level and _returns_result_of(lines[-1].step, step):
            last = lines.pop().step
            step = replace(last, kind="return", tokens=last.tokens[:-1], names=last.names[:-1])
        lines.append(Line(step, level, (f"<{step.kind}>", *step.tokens)))
    return lines


def without_temporaries(lines: list[Line]) -> list[Line]:
    """Write out each local that only carries a value to the next step."""
    lines = _without_tidied_names(lines)
    uses = Counter(name for line in lines for name, _ in line.step.names)
    kept: list[Line] = []
    for line in lines:
        while kept and kept[-1].level == line.level and line.step.kind != "while":
            last, step = kept[-1].step, line.step
            name = last.names[-1][0] if _assigns_one_local(last) else ""
            if uses[name] != 2 or (name, False) not in step.names:
                break
            line = _written_out(line, kept.pop().step)
        kept.append(line)
    return kept


def _without_tidied_names(lines: list[Line]) -> list[Line]:
    """Write out each local like `text = line.strip()`, however often it is read."""
    for index, line in enumerate(lines):
        step = line.step
        is_tidying = step.tokens[:2] in _TIDYING and len(step.calls) == 1
        if not is_tidying or len(step.names) != 2 or not _assigns_one_local(step):
            continue
        (source, _), (name, _) = step.names
        rest = lines[index + 1 :]
        is_rebound = any((it, True) in one.step.names for one in rest for it in (source, name))
        is_used_before = any(name == it for one in lines[:index] for it, _ in one.step.names)
        users = [one for one in rest if (name, False) in one.step.names]
        is_local = all(one.level[: len(line.level)] == line.level for one in users)
        if is_local and not (is_rebound or is_used_before):
            return _without_tidied_names([*lines[:index], *(_written_out(it, step) for it in rest)])
    return lines


def _written_out(line: Line, assignment: Step) -> Line:
    """A line with an assignment's value in place of each read of its local."""
    step, read = line.step, (assignment.names[-1][0], False)
    tokens, names = list(step.tokens), list(step.names)
    for number, at in reversed(list(enumerate(_local_tokens(step)))):
        if names[number] == read:
            tokens[at : at + 1] = assignment.tokens[:-1]
            names[number : number + 1] = assignment.names[:-1]
    step = replace(step, tokens=tuple(tokens), names=tuple(names))
    return Line(step, line.level, (line.text[0], *tokens))


def _as_number(token: str) -> str:
    """`0.0` as `0`."""
    is_whole = token[0] == LITERAL and token.endswith(".0") and token[1:-2].isdigit()
    return token[:-2] if is_whole else token


def _caught_first(token: str) -> str:
    """Puts the classes of a handler in one order, and leaves its other tokens in theirs."""
    return token if token[0].isupper() else "~"


def _local_tokens(step: Step) -> list[int]:
    """Where each of a step's `names` stands among its tokens."""
    return [at for at, token in enumerate(step.tokens) if token in (READ, WRITE)]


def _levels(scope: Scope) -> list[tuple[str, ...]]:
    """The blocks around each statement. An `else` after a branch that leaves is no block."""
    levels: list[tuple[str, ...]] = []
    ends: dict[int, str] = {}  # how the first block of each statement ends
    statements = scope.body.statements
    for statement in statements:
        parent = statement.parent
        if statement.block == "body":
            ends[parent] = statement.kind
        if parent == NONE:
            levels.append(())
            continue
        is_branch = statement.block == "else" and statements[parent].kind == "if"
        is_flat = is_branch and ends.get(parent) in _LEAVING
        levels.append(levels[parent] if is_flat else (*levels[parent], statement.block))
    return levels


def _without_receiver(step: Step, function: Scope) -> Step:
    """`self.LIMIT` as `LIMIT`, and `self._load` as `_load`, where the class itself defines them."""
    cls = function.owner
    if cls is None or not function.receiver:
        return step
    receiver = function.header.parameters[0].name, False
    tokens, names = list(step.tokens), list(step.names)
    for number, at in reversed(list(enumerate(_local_tokens(step)))):
        member = "".join(tokens[at + 1 : at + 2]).partition(".")[2]
        is_helper = member.isupper() or (member[:1] == "_" and f"{member}()" in step.calls)
        if names[number] == receiver and is_helper and member in cls.body.bindings:
            tokens[at : at + 2] = [LITERAL + member if member.isupper() else member]
            del names[number]
    return replace(step, tokens=tuple(tokens), names=tuple(names))


def _unqualified(tokens: Sequence[str], owner: str) -> Iterator[str]:
    """`errors.Invalid` as `Invalid`, and `Owner.load` as `load`: where a thing is kept is moot."""
    previous = ""
    for token in tokens:
        is_module = previous.isidentifier() and previous.islower() and token[1:2].isupper()
        if token[0] == "." and (is_module or (owner and previous == owner)):
            previous = token[1:]
        else:
            yield from filter(None, [previous])
            previous = token
    yield from filter(None, [previous])


def _assigns_one_local(step: Step) -> bool:
    return step.kind == "assign" and step.tokens[-1:] == (WRITE,) and step.tokens[-2:-1] != (WRITE,)


def _returns_result_of(last: Step, step: Step) -> bool:
    is_bare = (step.kind, step.tokens) == ("return", (READ,))
    return is_bare and _assigns_one_local(last) and last.names[-1][0] == step.names[0][0]
