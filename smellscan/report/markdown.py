"""The report for a pull request or a job summary: most harmful first, and small enough to post.

A code host makes links, mentions and emoji even of escaped text, but leaves code alone. So all
that is not a plain word is set as code.
"""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from smellscan.core.finding import Finding, Level
from smellscan.core.result import ScanResult
from smellscan.core.wording import counted
from smellscan.report.display import Display
from smellscan.report.frames import excerpt
from smellscan.report.inert import inert
from smellscan.report.ranking import by_cause, harm_order
from smellscan.report.wording import explanation, places_by_file, reproduce_command, summary, tally

MAX_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
_MAX_LINE = 500
_MAX_ITEMS = 12  # of any one list
_RESERVE = 4_000  # for saying what is left out

_PIECE = re.compile(r"(?:`[^`]+`|\S)+")
_PLAIN = re.compile(
    r"""(?P<before>[("']*)"""
    r"(?:`(?P<code>[^`]+)`|(?P<word>[A-Za-z]+(?:-[A-Za-z]+)*|[0-9]{1,3}(?:,[0-9]{3})*%?))"
    r"""(?P<after>(?:'[a-z]+)?[)"',.:;?]*)"""
)
_PLACE = re.compile(r"(?P<before>\()(?P<code>[^`]+)(?P<after>\)[,.:;]?)")
_OTHER = re.compile(r"(?P<before>)(?P<code>.+?)(?P<after>[,.:;]?)")
_LIST_MARK = re.compile(r"^([0-9]+)([.)])")


def render(result: ScanResult, display: Display) -> str:
    """The report, in at most MAX_BYTES."""
    blocks = ["### smellscan", _prose(summary(result))]
    trouble = ["The scan is incomplete: " + text.partition("\n")[0] for text in result.failures]
    if trouble or result.notices:
        blocks.append("\n".join(_bullets([*trouble, *result.notices], "notice")))
    room = MAX_BYTES - _RESERVE - sum(len(block.encode()) + 2 for block in blocks)
    groups = by_cause(sorted(result.findings, key=harm_order(result.rules)))
    for index, group in enumerate(groups):
        block = _item(group, result, display)
        if index == 0 or group[0].level is not groups[index - 1][0].level:
            block = f"#### {group[0].level.title()}s\n\n{block}"
        room -= len(block.encode()) + 2
        if room < 0:
            blocks.append(_left_out([finding for rest in groups[index:] for finding in rest]))
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def _item(group: Sequence[Finding], result: ScanResult, display: Display) -> str:
    finding, *others = group
    at = finding.location
    lines = []
    if finding.level is not Level.NOTE:
        source = result.source_lines(at.path)
        if 0 < at.line <= len(source) and (code := excerpt(source[at.line - 1], at)[0].strip()):
            fence = _backticks(code, least=3)
            lines += [fence + "python" * at.path.endswith((".py", ".ipynb")), code, fence]
        steps = explanation(replace(finding, reproduce=""), display)
        lines += _bullets([step.removeprefix("= ") for step in steps], "line")
        if finding.reproduce:
            lines.append(f"- reproduce: {_code(reproduce_command(finding.reproduce))}")
    if others:
        lines.append(f"- the same at {counted(len(others), 'more place')}:")
        lines += [f"  {line}" for line in _bullets(places_by_file(others, display), "file")]
    head = f"- **{_code(finding.rule)}** at {_code(display.place(at))}: {_prose(finding.message)}"
    return "\n".join([head, *(f"  {line}" for line in lines)])


def _bullets(texts: Sequence[str], noun: str) -> list[str]:
    lines = ["- " + _LIST_MARK.sub(r"\1\\\2", _prose(text)) for text in texts[:_MAX_ITEMS]]
    more = len(texts) - _MAX_ITEMS
    return lines + [f"- and {counted(more, f'more {noun}')}, not shown"] * (more > 0)


def _left_out(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.rule for finding in findings)
    rules = ", ".join(f"{count:,} {_code(rule)}" for rule, count in counts.items())
    named = f" ({rules})" if len(rules.encode()) < _RESERVE - 200 else ""
    return (
        f"**Not shown, for lack of room: {tally(findings)}**{named}. `--format text` has them all."
    )


def _prose(text: str) -> str:
    """One line in which nothing can act."""
    return " ".join(map(_piece, _PIECE.findall(_shortened(text))))


def _piece(text: str) -> str:
    match = _PLAIN.fullmatch(text) or _PLACE.fullmatch(text) or _OTHER.fullmatch(text)
    assert match
    return match["before"] + _code(match["code"]) + match["after"] if match["code"] else text


def _code(text: str) -> str:
    text = _shortened(text)
    mark, pad = _backticks(text, least=1), " " * ("`" in text)
    return f"{mark}{pad}{text}{pad}{mark}"


def _shortened(text: str) -> str:
    text = inert(text)
    return text if len(text) <= _MAX_LINE else text[: _MAX_LINE - 3] + "..."


def _backticks(text: str, *, least: int) -> str:
    """More in a row than the text has."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
