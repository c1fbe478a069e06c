"""What was not checked. A gap is an `unchecked-code` finding for one place.

Gaps with the same help have one cause, and are shown as one. Those that are notes become notices.
"""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.engine.cache.records import UNCHECKED_CODE
from smellscan.engine.findings.comments import as_comment
from smellscan.engine.findings.identity import with_fingerprints

SKIPPED, STOPPED = "skipped:", "stopped:"  # what a subject starts with, unless it is a package
_NAMES_SHOWN = 8


def reads_packages(family: str) -> bool:
    """Whether what a family's rules find depends on what is installed."""
    return family not in ("meta", "structure")


def skipped(path: str, cause: str, *, partly: bool = False) -> Finding:
    """A file or folder that could not be read."""
    message = f"`{path}` is not {'fully ' if partly else ''}checked: {cause}"
    return _gap(path, message, f"mend that, or add `{path}` to `exclude`", SKIPPED + path)


def stopped(path: str, rule: str, cause: str) -> Finding:
    """A rule that did not get to the end of a file."""
    comment = as_comment("smellscan: ignore-file[unchecked-code]", path)
    return _gap(
        path,
        f"`{rule}` stopped early in `{path}`: {cause}",
        "only part of the rule's check was made there, so review that code yourself; then "
        f"accept this with `{comment}` in the file, or for a folder with `per-path-ignores`",
        STOPPED + rule,
    )


def stopped_everywhere(rule: str, cause: str) -> Finding:
    """A rule about the whole project, or the whole change, that did not finish."""
    advice = f"scan a smaller project or change, or leave the rule out with `--ignore {rule}`"
    return _gap(".", f"`{rule}` stopped early: {cause}", advice, STOPPED + rule)


def one_for_each_cause(gaps: Iterable[Finding], *, by_file: bool = False) -> list[Finding]:
    """Each at its first place, naming what else it stands for."""
    causes: dict[tuple[str, str], dict[tuple[str, str], Finding]] = {}
    for gap in sorted(gaps, key=Finding.sort_key):
        key = gap.help, gap.location.path if by_file else ""
        causes.setdefault(key, {}).setdefault(_identity(gap), gap)
    return with_fingerprints(_joined(*members.values()) for members in causes.values())


def as_notices(gaps: Iterable[Finding], warned: Collection[Finding]) -> Iterator[str]:
    """A line for each cause, about what no warning names."""
    named = {(gap.help, _identity(gap)) for gap in warned}
    for gap in one_for_each_cause(gap for gap in gaps if (gap.help, _identity(gap)) not in named):
        yield f"{gap.message}; {gap.help}"


def _gap(path: str, message: str, advice: str, subject: str) -> Finding:
    return Finding(
        rule=UNCHECKED_CODE,
        level=Level.WARNING,
        message=message,
        location=Location(path, 1, 1, 1, 1),
        help=advice,
        subject=subject,
    )


def _identity(gap: Finding) -> tuple[str, str]:
    """A package is one thing wherever it is imported. A stop is one in each file."""
    return gap.subject, gap.location.path if gap.subject.startswith(STOPPED) else ""


def _name(gap: Finding, first: Finding) -> str:
    """What tells a gap from the first of its cause."""
    subject, path = _identity(gap)
    name = f"`{subject.removeprefix(STOPPED)}`"
    if path in ("", first.location.path):
        return name
    return f"in `{path}`" if subject == first.subject else f"{name} in `{path}`"


def _joined(first: Finding, *others: Finding) -> Finding:
    if not others:
        return first
    shown, more = others[:_NAMES_SHOWN], len(others) - _NAMES_SHOWN
    names = ", ".join(_name(gap, first) for gap in shown)
    return replace(
        first,
        message=f"{first.message}; likewise {names}" + (f" and {more} more" if more > 0 else ""),
        evidence=(*first.evidence, *(Evidence(gap.message, gap.location) for gap in others)),
    )
