"""How one function differs from another, leaving aside what has no bearing on behaviour."""

from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from smellscan.core.patterns import regex
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.structure._clones.index import Place, scope_at
from smellscan.rules.structure._clones.lines import Line, Tokens, lines_at, without_temporaries
from smellscan.rules.structure._clones.steps import (
    LITERAL,
    READ,
    WRITE,
    Renaming,
    Step,
    is_named_constant,
    literals_in,
)

_LONGEST_EDIT = 400  # tokens; a longer stretch that differs is not searched for what it shares
_TABLE = regex(r"\b(?:FROM|INTO|UPDATE|TABLE(?: IF NOT EXISTS)?) (\w+)")
_TEXT = regex(r"^(?!.*(?:\\\\|\[)).*[^\W\d_]{3}")  # a word, and no sign of a regular expression
_WORD_OPERATORS = frozenset({"and", "or", "not", "in", "is"})
_BRANCHING = frozenset({"if", "except"})
_CONNECTIVES = frozenset({"not", "tuple", WRITE, "and"})
_COMPARISONS = frozenset({"is", "in", "not in", "==", "!=", "<", "<=", ">", ">="})
_CHECKS = _WORD_OPERATORS | _COMPARISONS | {"is not", "min", "max", ":"}  # the last is a slice


class Difference(NamedTuple):
    """How one function departs from another. A swap puts one name or literal for another."""

    removed: list[Step]
    added: list[Step]
    unbroken: int  # the most equal steps in a row
    shared: int  # tokens
    similarity: float
    literal_swaps: int
    callee_swaps: int
    data_swaps: int  # of keys, tables, texts, and names that are not called
    reshaped: bool  # something more than swaps
    unshared: int  # each has at least so many names and literals that the other has nowhere
    reads_other_keys: bool

    @property
    def changes_checks(self) -> bool:
        """Whether one has a test, a handler, a fallback or a bound that the other lacks."""
        return _checks(self.removed) != _checks(self.added)

    @property
    def adds_guard(self) -> bool:
        """Whether one has every check of the other and more, on data that both already read."""
        own, its = _checks(self.removed), _checks(self.added)
        return (own < its or its < own) and not self.reads_other_keys


def difference(program: Program, one: Place, other: Place) -> Difference:
    """Compare two functions, step by step and then token by token."""
    old, new = lines_at(program, one), lines_at(program, other)
    matcher = SequenceMatcher(None, [line.text for line in old], [line.text for line in new], False)
    removed: list[Line] = []
    added: list[Line] = []
    equal: list[tuple[Line, Line]] = []
    edits: set[tuple[Tokens, Tokens]] = set()
    shared = 0
    for action, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        before, after = old[old_start:old_stop], new[new_start:new_stop]
        if action == "equal":
            shared += sum(len(line.text) for line in before)
            equal += zip(before, after, strict=True)
        else:
            shared += _compare_tokens(before, after, edits)
            removed += before
            added += after
    if not edits:  # the same statements, then, with other variables or nested otherwise
        renaming = Renaming()
        for mine, theirs in equal:
            if not renaming.agrees(mine.step, theirs.step) or mine.level != theirs.level:
                removed.append(mine)
                added.append(theirs)
    changed = [line.step for line in (*removed, *added)]
    called = {name.removesuffix("()") for step in changed for name in step.calls}
    keys = {key for step in changed for key in _keys(step.tokens)}
    meanings = [_meanings(scope_at(program, at), it) for at, it in ((one, old), (other, new))]
    kinds = [
        _edit_kind(was, now, called, keys)
        for was, now in edits
        if [meanings[0][token] for token in was] != [meanings[1][token] for token in now]
    ]
    own, its = ({meaning for token, meaning in it.items() if _is_word(token)} for it in meanings)
    literals = [literals_in(line.step for line in side) for side in (old, new)]
    have_own_texts = any(map(_is_text, own - its)) and any(map(_is_text, its - own))
    if have_own_texts or _are_other_tables(*literals):
        kinds.append("data")
    return Difference(
        [line.step for line in removed],
        [line.step for line in added],
        max(block.size for block in matcher.get_matching_blocks()),
        shared,
        2 * shared / (sum(len(line.text) for line in (*old, *new)) or 1),
        kinds.count("literal"),
        kinds.count("callee"),
        kinds.count("data"),
        "shape" in kinds or not edits,
        min(len(own - its), len(its - own)),
        not keys.isdisjoint(own ^ its),
    )


def _checks(steps: list[Step]) -> Counter[object]:
    checks: Counter[object] = Counter(step.tokens for step in steps if step.kind in _BRANCHING)
    checks.update(token for step in steps for token in step.tokens if token in _CHECKS)
    return checks


def _meanings(function: Scope, lines: list[Line]) -> dict[str, str]:
    """Each token, with a module's constant as its value, and a helper as public."""
    top, meanings = function.module.scope, {}
    for token in (token for line in lines for token in line.text):
        bindings = top.body.bindings.get(token[1:], ()) if is_named_constant(token) else ()
        value = top.literal(bindings[0]) if len(bindings) == 1 else None
        meanings[token] = token.lstrip("_") if value is None else LITERAL + repr(value)
    return meanings


@query(on_cycle=None)
def behaviour(program: Program, place: Place) -> object:
    """Equal for functions that differ only in local names, logging and the wording of errors."""
    lines = without_temporaries(lines_at(program, place))
    numbers: dict[str, int] = {}
    reads: list[int] = []
    for position, (name, is_write) in enumerate(one for line in lines for one in line.step.names):
        if is_write:
            numbers[name] = position
        else:
            reads.append(numbers.setdefault(name, position))
    return tuple((line.level, line.text) for line in lines), tuple(reads)


def is_rearranged(program: Program, one: Place, other: Place) -> bool:
    """Whether two functions take the same actions on the same facts, with branches laid out anew.

    A negated test, another operator or a moved statement keeps the branches, and so is not this.
    """
    own, its = lines_at(program, one), lines_at(program, other)
    if _branches(own) == _branches(its) or _actions(own) != _actions(its):
        return False
    return _examined(own) == _examined(its)


def _branches(lines: list[Line]) -> list[tuple[tuple[str, ...], str]]:
    return [(line.level, line.step.kind) for line in lines if line.step.kind in _BRANCHING]


def _actions(lines: list[Line]) -> set[Tokens]:
    return {line.text for line in lines if line.step.kind not in _BRANCHING}


def _examined(lines: list[Line]) -> tuple[set[str], int]:
    """What the branches test and catch, and how many comparisons and calls that takes."""
    tests = [line.text for line in lines if line.step.kind in _BRANCHING]
    tokens = [token.removesuffix(" not") for test in tests for token in _without_probes(test)]
    checks = sum(token in _COMPARISONS or token[0] == "(" for token in tokens)
    return set(tokens) - _CONNECTIVES, checks


def _without_probes(test: Tokens) -> Tokens:
    """Drop `hasattr(x, "name")` where the test goes on to read that attribute."""
    at = test.index("hasattr") if "hasattr" in test else len(test)
    name = "".join(test[at + 2 : at + 3]).strip(LITERAL + "'")
    return test[:at] + test[at + 4 :] if "." + name in test else test


def _compare_tokens(
    before: list[Line], after: list[Line], edits: set[tuple[Tokens, Tokens]]
) -> int:
    """Add the edits between two stretches, and count the tokens that they share."""
    old, new = (tuple(token for line in some for token in line.text) for some in (before, after))
    if max(len(old), len(new)) > _LONGEST_EDIT:
        edits.add((old, new))
        return 0
    shared = 0
    matcher = SequenceMatcher(None, old, new, False)
    for action, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        if action == "equal":
            shared += old_stop - old_start
        elif len(was := old[old_start:old_stop]) == len(now := new[new_start:new_stop]):
            edits.update(((mine,), (theirs,)) for mine, theirs in zip(was, now, strict=True))
        else:
            edits.add((was, now))
    return shared


def _edit_kind(was: Tokens, now: Tokens, called: set[str], keys: set[str]) -> str:
    """For a swap, "literal", "callee" or "data"; "shape" for any other change that matters."""
    if set(was) | set(now) == {WRITE}:
        return ""  # more or fewer values unpacked
    old, new = ([token for token in tokens if _is_word(token)] for tokens in (was, now))
    if not old or not new or any(token[0] == "<" and token[-1] == ">" for token in (*was, *now)):
        return "shape"
    if keys.issuperset((*old, *new)) or _are_other_tables(old, new):
        return "data"
    if any(map(_is_text, old)) and any(map(_is_text, new)):
        return "data"
    if all(word[0] == LITERAL for word in old) or all(word[0] == LITERAL for word in new):
        return "literal"
    return "callee" if any(word.lstrip(".") in called for word in (*old, *new)) else "data"


def _is_text(token: str) -> bool:
    """A title, a folder or a message says what its copy is for. A pattern says how it works."""
    return token[:2] in (LITERAL + "'", LITERAL + '"') and bool(_TEXT.search(token))


def _are_other_tables(old: Iterable[str], new: Iterable[str]) -> bool:
    """Whether two stretches hold SQL for tables that they don't share."""
    own, its = (set(_TABLE.findall(" ".join(words))) for words in (old, new))
    return bool(own and its) and own.isdisjoint(its)


def _keys(tokens: Tokens) -> Iterator[str]:
    """The literals that name data rather than are it: string keys, and named constants."""
    for at, token in enumerate(tokens):
        after = tokens[at + 1 : at + 3]
        is_key = after[:1] == ("[]",) or after in ((READ, "in"), (READ, "not in"))
        is_text = token.startswith(LITERAL + "'") and token[2:-1].isidentifier()
        if is_named_constant(token) or (is_text and (is_key or tokens[at - 1] == ".get")):
            yield token


def _is_word(token: str) -> bool:
    return token[0] in (LITERAL, ".") or (token.isidentifier() and token not in _WORD_OPERATORS)
