"""Suppression comments: finding them, writing them, and what they silence."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from smellscan.core.errors import nearest
from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.core.result import Suppression
from smellscan.engine.cache.records import UNCHECKED_CODE, UNUSED_SUPPRESSION, Selection

Use = tuple[Location, str]  # a comment, and one of the names in it

_COMMENT = re.compile(
    r"#\s*smellscan\s*:\s*ignore(?P<file>-file)?\b\s*(?:\[(?P<rules>[^\]#]*)\])?(?P<reason>[^#]*)"
)


def find_suppressions(path: str, lines: Sequence[str]) -> Iterator[Suppression]:
    """The suppression comments of a file. Text in a string is not one."""
    if not any("smellscan" in line and _COMMENT.search(line) for line in lines):
        return
    for line, start, first, last in _comments(lines):
        for match in _COMMENT.finditer(lines[line - 1], start):
            end = match.start() + len(match[0].rstrip())
            yield Suppression(
                location=Location(path, line, match.start() + 1, line, end + 1),
                rules=_names(match),
                whole_file=bool(match["file"]),
                reason=match["reason"].strip(" \t-:"),
                first_line=first,
                last_line=last,
            )


def with_suppression(line: str, rule: str) -> str:
    """A line of source with a comment that silences `rule` there."""
    for match in _COMMENT.finditer(line):
        if match["rules"] is not None and not match["file"]:
            names = ", ".join(dict.fromkeys([*_names(match), rule]))
            return line[: match.start("rules")] + names + line[match.end("rules") :]
    return f"{line.rstrip()}  # smellscan: ignore[{rule}]"


class Silencer:
    """Applies one file's comments, and notes which of them did something."""

    def __init__(
        self, suppressions: Sequence[Suppression], selection: Selection, void: Collection[Use] = ()
    ) -> None:
        self._suppressions = suppressions
        self._selection = selection
        self._void = void
        self._used: set[Use] = set()

    def silences(self, finding: Finding) -> bool:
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
                advice = "name the rule, as in `# smellscan: ignore[rule-name]`"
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


def _names(match: re.Match[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((match["rules"] or "").replace(",", " ").split()))


def _comments(lines: Sequence[str]) -> list[tuple[int, int, int, int]]:
    """Each comment's line and column, and the first and last line that it covers.

    One on the first or last line of a statement covers all of it: formatters put it there.
    """
    import tokenize

    layout = (tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
    found: list[tuple[int, int, int, int]] = []
    pending: list[tuple[int, int]] = []
    first = 0
    try:
        for token in tokenize.generate_tokens((line + "\n" for line in lines).__next__):
            if token.type == tokenize.COMMENT:
                pending.append(token.start)
            elif token.type == tokenize.NEWLINE:
                ends = (first, token.start[0])
                found += [(at, col, *(ends if at in ends else (at, at))) for at, col in pending]
                pending, first = [], 0
            elif not first and token.type not in layout:
                first = token.start[0]
    except (SyntaxError, tokenize.TokenError, ValueError):
        return [(at, 0, at, at) for at in range(1, len(lines) + 1)]
    return found + [(at, col, at, at) for at, col in pending]
