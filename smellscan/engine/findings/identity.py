"""What makes two findings the same one, in two versions of a project."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from hashlib import blake2b
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from smellscan.core.finding import Finding

_WORD = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(r"\w+")
_QUALIFIER = re.compile(r"\w+\.(?=[^\W\d])")
_MESSAGE_PARTS = re.compile(r"`[^`]*`|[^`]+")
_CUT_QUOTE_LENGTH = 30  # how much of a shortened quotation is there whatever its formatting
_GROWTH = 1.25
# Entries of format 1 know these rules' findings by a digest of the message, which may be reworded.
_KNOWN_BY_MESSAGE = frozenset(
    {
        *("unknown-key", "missing-await", "missing-as-zero", "float-money", "unit-mismatch"),
        *("mirrored-test", "mocked-subject", "sleep-in-test", "test-cannot-fail"),
        *("test-special-case", "syntax-error"),
    }
)

Lines = Callable[[str], Sequence[str]]


class Identity(NamedTuple):
    """A finding without its position."""

    path: str
    rule: str
    symbol: str
    defect: str  # a digest of what is wrong
    code: str  # a digest of the line that it is on
    copies: int = 1  # how many other blocks one finding stands for, as for a group of clones
    span: str = ""  # a digest of the flagged words, where `defect` may be one of the message
    size: int = 0  # of what is too large; 0 where that does not apply, or was not recorded


def identities(findings: Iterable[Finding], lines_of: Lines) -> list[Identity]:
    """The identity of each finding."""
    found = []
    for one in findings:
        path, line = one.location.path, one.location.line
        text, at = "".join(lines_of(path)[line - 1 : line]), one.location
        span = ""
        if not one.subject or one.rule in _KNOWN_BY_MESSAGE:
            end = at.end_column - 1 if at.end_line == line else None
            span = code_digest(text[at.column - 1 : end], one.symbol)
        code = code_digest(text, one.symbol)
        defect, copies = _defect(one), _copies(one)
        found.append(Identity(path, one.rule, one.symbol, defect, code, copies, span, one.size))
    return found


def code_digest(text: str, symbol: str) -> str:
    """A digest of the words in a line of code, up to its comment."""
    return _digest(_joined(_TOKEN.findall(text.partition("#")[0]), symbol))


def with_fingerprints(findings: Iterable[Finding]) -> list[Finding]:
    """Sorted findings, each with a name that survives moved lines. Equal ones are numbered."""
    seen: Counter[tuple[str, ...]] = Counter()
    named = []
    for finding in findings:
        key = (finding.location.path, finding.rule, finding.symbol, _defect(finding))
        seen[key] += 1
        named.append(replace(finding, fingerprint=_digest(*key, str(seen[key]), size=16)))
    return named


def match(
    old: Sequence[Identity],
    new: Sequence[Identity],
    files: Collection[str],
    *,
    reworded: bool = False,
) -> dict[int, int]:
    """Pairs indexes in `new` with indexes in `old`, one to one, the surest likeness first.

    `files` are those that exist now. `reworded` says that another release may have written `old`.
    """
    everything = range(len(old))
    gone = [index for index in everything if old[index].path not in files]
    movable = [index for index in everything if old[index].symbol or old[index].path not in files]
    likenesses: list[tuple[str, Sequence[int]]] = [
        ("path symbol defect code copies", everything),
        ("path symbol defect code", everything),
        ("path symbol defect", everything),  # reformatted or edited
        ("path defect code", everything),  # its function was renamed
        ("symbol defect code", movable),  # moved to another file
        ("symbol defect", gone),  # its file was renamed and reformatted
        ("symbol code", gone),  # its file was renamed, and the message names it
    ]
    surest = len(likenesses)
    if reworded:  # the same rule on the same line of the same function, whatever it says
        spanless = [index for index in everything if not old[index].span]
        likenesses += [("path symbol code span", everything), ("path symbol code", spanless)]
    matches: dict[int, int] = {}
    for rank, (fields, eligible) in enumerate(likenesses):
        likeness, taken = attrgetter("rule", *fields.split()), set(matches.values())
        waiting: dict[object, list[int]] = {}
        for index in reversed(eligible):
            if index not in taken:
                waiting.setdefault(likeness(old[index]), []).append(index)
        for index, one in enumerate(new):
            is_open = index not in matches and (rank < surest or one.span)
            if is_open and (candidates := waiting.get(likeness(one))):
                matches[index] = candidates.pop()
    return matches


def known(
    old: Sequence[Identity], new: Sequence[Identity], files: Collection[str], *, reworded: bool
) -> set[int]:
    """The indexes of those in `new` that an old one accounts for."""
    matches = match(old, new, files, reworded=reworded)
    return {at for at, was in matches.items() if not _has_grown(old[was], new[at])}


def no_larger(old: Identity, new: Identity) -> Identity:
    """`new`, accounting for no more than `old` did."""
    return new._replace(
        copies=min(new.copies, old.copies), size=min(new.size, old.size or new.size)
    )


def _has_grown(old: Identity, new: Identity) -> bool:
    return new.copies > old.copies or 0 < _GROWTH * old.size <= new.size


def _defect(finding: Finding) -> str:
    """The words of the subject or message: no layout, quotes, counts or version numbers."""
    if finding.subject:
        return _digest(_joined(_TOKEN.findall(_QUALIFIER.sub("", finding.subject)), finding.symbol))
    words = []
    for part in _MESSAGE_PARTS.findall(finding.message):
        text = _joined((_TOKEN if part.startswith("`") else _WORD).findall(part), finding.symbol)
        words.append(text[:_CUT_QUOTE_LENGTH] if part.endswith("...`") else text)
    return _digest(*words)


def _joined(words: Iterable[str], symbol: str) -> str:
    """Without the name of the finding's own function or class, which may be changed."""
    own = symbol.split(".")
    return "".join(word for word in words if word not in own)


def _copies(finding: Finding) -> int:
    own = finding.extent or finding.location
    blocks = [step.extent for step in finding.evidence if step.extent]
    return max(1, sum(b.path != own.path or not own.line <= b.line <= own.end_line for b in blocks))


def _digest(*parts: str, size: int = 6) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=size).hexdigest()
