"""Reads what DDL does to tables and columns.

sqlglot gives up on much real DDL: holes, `DO` blocks, several actions in one `ALTER`. Only names
are wanted here, so this reads tokens, and what it cannot follow leaves the table open.
"""

from collections.abc import Callable, Iterator
from itertools import takewhile

from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.facts.index import DDL
from smellscan.frameworks.sql.catalog import Action, Change
from smellscan.frameworks.sql.tokens import Token, tokens

_FIELD = regex(r"\{\{.*?\}\}|\$?\{[\w.!:\[\]]*\}|%(?:\(\w+\))?[sI]")  # of a template
_BEFORE = regex(r"""(?i)(?:\A|[\n;'"$\0]|\*/|\b(?:begin|then|else|loop))[ \t]*\Z""")
_CONSTRAINTS = frozenset({"constraint", "primary", "foreign", "unique", "check"})
_FILLERS = frozenset({"if", "not", "exists", "only", "column"})
_VERBS = frozenset({"add", "drop", "rename", "change", "alter", "modify"})
_OPEN = (WILDCARD,)


def changes_in(text: str, place: Callable[[int], Location]) -> Iterator[Change]:
    """What each statement does. `place` gives the location of an offset."""
    text = _FIELD.sub(lambda field: WILDCARD * len(field[0]), text)
    for found in DDL.finditer(text):
        line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        if "--" in line or not _BEFORE.search(line[-200:]):
            continue
        rest = list(takewhile(lambda token: token.text != ";", _until_next(text, found.end())))
        table, rest = _named(rest)
        verb, location = found[1].lower(), place(found.start())
        is_sentence = found[1].istitle() and found[2].islower()  # as a label is: "Alter table x"
        if not table or is_sentence:
            continue
        if verb == "create":
            is_plain = found[2].lower() == "table" and "virtual" not in found[0].lower()
            if not rest or rest[0].text == "(" or rest[0].kind == "word":
                yield Change(Action.CREATE, table, location, _defined(rest) if is_plain else _OPEN)
        elif verb == "drop":
            yield Change(Action.DROP, table, location)
        elif verb == "rename":
            yield Change(Action.RENAME, table, location, new_name=_named(rest[1:])[0])
        else:
            for clause in _split(rest):
                # After one `ADD`, some databases take a list of columns.
                is_listed = clause and rest[0].word == "add" and clause[0].word not in _VERBS
                yield from _altered(table, [rest[0], *clause] if is_listed else clause, location)


def _until_next(text: str, start: int) -> Iterator[Token]:
    """Scripts for some databases put no semicolon between statements."""
    for token in tokens(text, start):
        if token.word in ("create", "alter") and DDL.match(text, token.start):
            return
        yield token


def _named(rest: list[Token]) -> tuple[str, list[Token]]:
    """The name at the start, without its schema, and what follows it."""
    at = 0
    while at < len(rest) and rest[at].word in _FILLERS:
        at += 1
    while at + 2 < len(rest) and rest[at + 1].text == ".":
        at += 2
    if at == len(rest) or rest[at].kind in ("mark", "placeholder"):
        return WILDCARD, rest[at:]
    name = rest[at].name
    while WILDCARD * 2 in name:
        name = name.replace(WILDCARD * 2, WILDCARD)
    return WILDCARD if "||" in name else name, rest[at + 1 :]


def _split(rest: list[Token]) -> list[list[Token]]:
    """The parts between the commas that are in no parentheses."""
    parts: list[list[Token]] = [[]]
    depth = 0
    for token in rest:
        depth += (token.text == "(") - (token.text == ")")
        if token.text == "," and not depth:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _defined(rest: list[Token]) -> tuple[str, ...]:
    """The columns in the parentheses at the start."""
    depth = 0
    for end, token in enumerate(rest):
        depth += (token.text == "(") - (token.text == ")")
        if depth <= 0:
            if not end or any(after.word == "inherits" for after in rest[end:]):
                return _OPEN
            names = [name for part in _split(rest[1:end]) for name in _column(part)]
            is_query = any(after.word == "select" for after in rest[end:])
            return (*names, *_OPEN * is_query)
    return _OPEN


def _column(part: list[Token]) -> tuple[str, ...]:
    """A hole after the type may bring more columns with it."""
    more = _OPEN * any(token.kind == "word" and WILDCARD in token.text for token in part[2:])
    if not part or part[0].word in _CONSTRAINTS:
        return more
    return _OPEN if part[0].word == "like" else (_named(part)[0], *more)


def _altered(table: str, clause: list[Token], location: Location) -> Iterator[Change]:
    verb, rest = (clause[0].word, clause[1:]) if clause else (WILDCARD, [])
    first = rest[0].word if rest else ""
    if first in _CONSTRAINTS or (first in ("index", "key") and verb != "add"):
        return
    name, after = _named(rest)
    if WILDCARD in verb or verb == "inherit":
        yield Change(Action.ADD, table, location, _OPEN)
    elif verb == "add":
        yield Change(Action.ADD, table, location, _defined(rest) if first == "(" else (name,))
    elif verb == "drop":
        yield Change(Action.DROP_COLUMN, table, location, (name,))
    elif verb == "rename" and (first in ("to", "as") or not after):
        yield Change(Action.RENAME, table, location, new_name=_named(after)[0] if after else name)
    elif verb in ("rename", "change"):
        new_name = _named(after[verb == "rename" :])[0]
        yield Change(Action.RENAME_COLUMN, table, location, (name,), new_name)
