"""The baseline file: findings that a project has accepted for now."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from smellscan.core.atomic import write_atomically
from smellscan.core.errors import UsageError
from smellscan.core.result import ScanResult
from smellscan.engine.findings.identity import Identity, identities, match
from smellscan.engine.run.configuration import decode_text

VERSION = 1


@dataclass(frozen=True)
class BaselineUpdate:
    """What writing a baseline did."""

    path: Path
    entries: int
    added: int
    removed: int
    result: ScanResult  # the scan that it was made from, without any baseline


class _Entry(msgspec.Struct, omit_defaults=True):
    path: str
    rule: str
    symbol: str
    defect: str
    code: str
    copies: int = 1


class _Header(msgspec.Struct):
    version: int


class _File(_Header):
    findings: list[_Entry]


def update_baseline(
    path: Path, scan: Callable[[], ScanResult], is_scanned: Callable[[str], bool], *, prune: bool
) -> BaselineUpdate:
    """Rewrite the entries of the rules and paths that are scanned, and keep the rest."""
    old = read_baseline(path) if prune or os.path.lexists(path) else []
    result = scan()
    if result.failures:
        raise UsageError(f"{path} was not written, since the scan failed: {result.failures[0]}")
    rules = {info.name for info in result.rules}
    kept = [one for one in old if one.rule not in rules or not is_scanned(one.path)]
    judged = [one for one in old if one.rule in rules and is_scanned(one.path)]
    found = identities(result.findings, result.source_lines)
    matches = match(judged, found, result.line_counts)
    if prune:
        found = [
            found[at]._replace(copies=min(found[at].copies, judged[was].copies))
            for at, was in matches.items()
        ]
    entries = kept + found
    write_baseline(path, entries)
    added = len(found) - len(matches)
    return BaselineUpdate(path, len(entries), added, len(judged) - len(matches), result)


def read_baseline(path: Path) -> list[Identity]:
    """Raises UsageError for a file that is missing, damaged or of a newer format."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise UsageError(f"{path}: the baseline is not a regular file")
        text = decode_text(path.read_bytes())
        version = msgspec.json.decode(text, type=_Header).version
        if version > VERSION:
            raise UsageError(
                f"{path}: baseline format {version} is newer than this smellscan reads "
                f"({VERSION}); upgrade smellscan"
            )
        entries = msgspec.json.decode(text, type=_File).findings
    except FileNotFoundError:
        raise UsageError(f"{path}: no such baseline; `smellscan baseline` writes one") from None
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(_damaged(path, "it is not UTF-8 text")) from None
    except (msgspec.DecodeError, RecursionError) as error:
        cause = "it has merge conflict markers" if "\n<<<<<<<" in text else str(error)
        raise UsageError(_damaged(path, cause)) from None
    return [Identity(*msgspec.structs.astuple(entry)) for entry in entries]


def write_baseline(path: Path, entries: Iterable[Identity]) -> None:
    """One entry a line, sorted. Commas lead, so that a new last entry edits no other line."""
    tables = [msgspec.to_builtins(_Entry(*one)) for one in sorted(entries)]
    lines = [json.dumps(table, ensure_ascii=False) for table in tables]
    body = "".join(f"{', ' if at else '  '}{line}\n" for at, line in enumerate(lines))
    try:
        write_atomically(path, f'{{"version": {VERSION}, "findings": [\n{body}]}}\n'.encode())
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from None


def _damaged(path: Path, cause: str) -> str:
    return f"{path}: the baseline is damaged ({cause}); mend it, or delete it and write it again"
