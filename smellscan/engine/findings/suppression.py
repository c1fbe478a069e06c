"""Suppression comments: finding them, writing them, and what they silence."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from smellscan.core.errors import nearest
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.core.result import Suppression
from smellscan.engine.cache.records import UNCHECKED_CODE, UNUSED_SUPPRESSION, Selection
from smellscan.engine.findings.comments import (
    as_comment,
    input_comments,
    line_for_comment,
    python_comments,
)
from smellscan.engine.sources.listing import is_python

Use = tuple[Location, str]  # a comment, and one of the names in it

_DIRECTIVE = r"\s*smellscan\s*:\s*ignore(?P<file>-file)?\b\s*(?:\[(?P<rules>[^\]#]*)\])?"
_IN_PYTHON = regex(rf"#{_DIRECTIVE}(?P<reason>[^#]*)")
_IN_INPUT = regex(rf"(?:^|--|#){_DIRECTIVE}(?P<reason>.*)")


def find_suppressions(path: str, lines: Sequence[str]) -> Iterator[Suppression]:
    """The suppression comments of a file. Text in a string is not one."""
    if not any("smellscan" in line and "ignore" in line for line in lines):
        return
    if is_python(path, lines[0]):
        for line, start, first, last in python_comments(lines):
            for match in _IN_PYTHON.finditer(lines[line - 1], start):
                end = match.start() + len(match[0].rstrip())
                place = Location(path, line, match.start() + 1, line, end + 1)
                yield _suppression(match, place, first, last)
    else:
        for line, start, end, text, first, last in input_comments(path, lines):
            if found := _IN_INPUT.search(text):
                yield _suppression(
                    found, Location(path, line, start + 1, line, end + 1), first, last
                )


def with_suppression(lines: Sequence[str], at: Location, rule: str) -> tuple[int, str]:
    """The number of a line, and its text with a comment that silences `rule` at a place."""
    number = line_for_comment(at.path, lines, min(at.line, len(lines)))
    line = lines[number - 1]
    for comment in find_suppressions(at.path, lines):
        if comment.location.line == number and comment.rules and not comment.whole_file:
            start = line.find("[", comment.location.column) + 1
            if 0 < start <= (end := line.find("]", start)):
                names = ", ".join(dict.fromkeys([*comment.rules, rule]))
                return number, line[:start] + names + line[end:]
    comment_text = as_comment(f"smellscan: ignore[{rule}]", at.path, lines[0])
    # Blanks around a template's comment would be rendered.
    return number, (line if comment_text.startswith("{") else line.rstrip() + "  ") + comment_text


class Silencer:
    """Applies one file's comments, and notes which of them did something."""

    def __init__(
        self, suppressions: Sequence[Suppression], selection: Selection, void: Collection[Use] = ()
    ) -> None:
        self._suppressions = suppressions
        self._selection = selection
        self._void = void
        self._used: set[Use] = set()

    def silences(self, finding: Finding | Exemption) -> bool:
        """Whether a comment covers the line where a finding starts."""
        names = (finding.rule, self._selection.families.get(finding.rule))
        uses = [
            (one.location, name)
            for one in self._suppressions
            if one.whole_file or one.first_line <= finding.location.line <= one.last_line
            for name in one.rules
            if name in names
        ]
        self._used.update(uses)
        return any(use not in self._void for use in uses)

    def unused(self, unfinished: Iterable[str]) -> Iterator[Finding]:
        """Once every finding has been offered: the comments that did nothing."""
        families = self._selection.families
        unsure = {one for rule in unfinished for one in (rule, families.get(rule))}
        judged = self._selection.judged - unsure - {UNUSED_SUPPRESSION, UNCHECKED_CODE, "meta"}
        known = {*families, *families.values()}
        for one in self._suppressions:
            if not one.rules:
                example = as_comment("smellscan: ignore[rule-name]", one.location.path)
                advice = f"name the rule, as in `{example}`"
                yield _unused(one, "", "This suppression names no rule", advice)
            for name in one.rules:
                if name not in known:
                    match = nearest(name, known)
                    advice = f"did you mean `{match}`?" if match else "`smellscan rule` lists them"
                    message = f"This suppression names `{name}`, which is not a rule"
                    yield _unused(one, name, message, advice)
                elif name in judged and (one.location, name) not in self._used:
                    place = "in this file" if one.whole_file else "on this line"
                    message = f"There is no `{name}` finding {place} to suppress"
                    advice = f"remove `{name}` from it" if one.rules[1:] else "remove the comment"
                    yield _unused(one, name, message, advice)


def _unused(suppression: Suppression, name: str, message: str, advice: str) -> Finding:
    return Finding(
        rule=UNUSED_SUPPRESSION,
        level=Level.NOTE,
        message=message,
        location=suppression.location,
        help=advice,
        symbol=suppression.symbol,
        subject=name,
    )


def _suppression(match: re.Match[str], place: Location, first: int, last: int) -> Suppression:
    return Suppression(
        location=place,
        rules=tuple(dict.fromkeys((match["rules"] or "").replace(",", " ").split())),
        whole_file=bool(match["file"]),
        reason=match["reason"].strip(" \t-:"),
        first_line=first,
        last_line=last,
    )
