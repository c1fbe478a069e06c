"""What makes two findings the same one, in two versions of a project."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from hashlib import blake2b
from typing import NamedTuple

from msgspec.structs import replace

from smellscan.core.finding import Finding

_WORD = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(r"\w+")
_MESSAGE_PARTS = re.compile(r"`[^`]*`|[^`]+")
_CUT_QUOTE_LENGTH = 30  # how much of a shortened quotation is there whatever its formatting

Lines = Callable[[str], Sequence[str]]


class Identity(NamedTuple):
    """A finding without its position."""

    path: str
    rule: str
    symbol: str
    defect: str  # a digest of what is wrong
    code: str  # a digest of the line that it is on


def identities(findings: Iterable[Finding], lines_of: Lines) -> list[Identity]:
    """The identity of each finding."""
    found = []
    for finding in findings:
        path, line = finding.location.path, finding.location.line
        code = _digest(*_TOKEN.findall("".join(lines_of(path)[line - 1 : line]).partition("#")[0]))
        found.append(Identity(path, finding.rule, finding.symbol, _defect(finding), code))
    return found


def with_fingerprints(findings: Iterable[Finding]) -> list[Finding]:
    """Sorted findings, each with a name that survives moved lines. Copies are numbered."""
    copies: Counter[tuple[str, ...]] = Counter()
    named = []
    for finding in findings:
        key = (finding.location.path, finding.rule, finding.symbol, _defect(finding))
        copies[key] += 1
        named.append(replace(finding, fingerprint=_digest(*key, str(copies[key]), size=16)))
    return named


def match(
    old: Sequence[Identity], new: Sequence[Identity], files: Collection[str]
) -> dict[int, int]:
    """For each of `new` that is not new, which of `old` it is. Each old one accounts for one.

    `files` are those that exist now. The surest likeness is tried first.
    """
    likenesses: list[tuple[Callable[[Identity], Hashable], Callable[[Identity], bool]]] = [
        (lambda one: one, _always),
        (lambda one: one[:4], _always),  # reformatted or edited
        (lambda one: (*one[:2], *one[3:]), _always),  # its function was renamed
        (lambda one: one[1:], lambda one: bool(one.symbol) or one.path not in files),  # moved
        (lambda one: one[1:4], lambda one: one.path not in files),  # renamed and reformatted
        (lambda one: (*one[1:3], one.code), lambda one: one.path not in files),  # and reworded
    ]
    matches: dict[int, int] = {}
    for likeness, is_eligible in likenesses:
        taken = set(matches.values())
        waiting: dict[Hashable, list[int]] = {}
        for index in reversed(range(len(old))):
            if index not in taken and is_eligible(old[index]):
                waiting.setdefault(likeness(old[index]), []).append(index)
        for index, one in enumerate(new):
            if index not in matches and (candidates := waiting.get(likeness(one))):
                matches[index] = candidates.pop()
        if len(matches) == len(new):
            break
    return matches


def _always(identity: Identity) -> bool:
    return True


def _defect(finding: Finding) -> str:
    """The words of the subject or message: no layout, quotes, counts or version numbers."""
    if finding.subject:
        return _digest("".join(_TOKEN.findall(finding.subject)))
    words = []
    for part in _MESSAGE_PARTS.findall(finding.message):
        text = "".join((_TOKEN if part.startswith("`") else _WORD).findall(part))
        words.append(text[:_CUT_QUOTE_LENGTH] if part.endswith("...`") else text)
    return _digest(*words)


def _digest(*parts: str, size: int = 6) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=size).hexdigest()
