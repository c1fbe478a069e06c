"""The baseline file: findings that a project has accepted for now."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from smellscan.core.atomic import write_atomically
from smellscan.core.errors import UsageError
from smellscan.core.exemption import PREVIEW
from smellscan.core.result import ScanResult
from smellscan.engine.cache.records import SYNTAX_ERROR, UNCHECKED_CODE
from smellscan.engine.findings.gaps import SKIPPED, STOPPED, reads_packages
from smellscan.engine.findings.identity import Identity, code_digest, identities, match, no_larger
from smellscan.engine.request import Baseline
from smellscan.engine.run.configuration import decode_text
from smellscan.engine.sources.discovery import is_script
from smellscan.engine.sources.listing import CODE_SUFFIXES
from smellscan.engine.sources.roots import is_within, top_of

if TYPE_CHECKING:
    from smellscan.engine.run.scan import Scan

VERSION = 1


@dataclass(frozen=True)
class BaselineUpdate:
    """What writing a baseline did."""

    path: Path
    entries: int
    added: int
    removed: int
    result: ScanResult  # the scan that it was made from, without any baseline
    nested: tuple["BaselineUpdate", ...] = ()  # of the sub-projects that keep their own


class _Entry(msgspec.Struct, omit_defaults=True):
    path: str
    rule: str
    symbol: str
    defect: str
    code: str
    copies: int = 1
    span: str = ""
    size: int = 0


class _Header(msgspec.Struct):
    version: int


class _File(_Header):
    findings: list[_Entry]


def accepted_by(baselines: Iterable[Baseline]) -> list[Identity]:
    """With paths from the root. An entry that two of them have accounts for one finding."""
    accepted: Counter[Identity] = Counter()
    for baseline in baselines:
        if baseline.data is not None:
            accepted |= Counter(_from_root(baseline, baseline.data))
    return list(accepted.elements())


def update_baselines(
    scan: "Scan", baselines: Sequence[Baseline], *, prune: bool, excludes_more: bool
) -> BaselineUpdate:
    """Rewrite the entries of what the scan can check, and keep the rest.

    A finding goes to the nearest baseline that exists, or else to the project's own.
    `excludes_more` says that it leaves out files which the project's own settings do not.
    """
    own, *others = baselines
    nested = [
        file for file in others if file.below and (file.is_named or os.path.lexists(file.path))
    ]
    _check_writable(own, nested, scan.disk.root)
    olds = {
        file: _from_root(file, read_baseline(Path(file.path)))
        for file in (own, *nested)
        if os.path.lexists(file.path) or (prune and not nested)
    }
    result = scan.run()
    if result.failures:
        cause = result.failures[0]
        raise UsageError(f"{own.path} was not written, since the scan failed: {cause}")
    sight = _Sight(scan, result, excludes_more)
    # To record a gap would be to pass that code unchecked from then on.
    findings = [finding for finding in result.findings if finding.rule != UNCHECKED_CODE]
    found = identities(findings, result.source_lines)
    updates = []
    for file in (own, *nested):
        # Pruning moves nothing: an entry stays where it is for as long as it matches.
        inner = [at.below for at in nested if not prune and len(at.below) > len(file.below)]
        held = [
            new
            for new in found
            if is_within(new.path, file.below) and not any(is_within(new.path, at) for at in inner)
        ]
        entries, added, removed = _updated(olds.get(file, []), held, sight, result, prune)
        if file in olds or not prune:
            start = len(file.below) + bool(file.below)
            write_baseline(Path(file.path), (at._replace(path=at.path[start:]) for at in entries))
        updates.append(BaselineUpdate(Path(file.path), len(entries), added, removed, result))
    return replace(updates[0], nested=tuple(updates[1:]))


def _check_writable(own: Baseline, nested: Iterable[Baseline], root: Path) -> None:
    """A sub-project cannot have another's file written, nor one made outside its own folder."""
    taken = {Path(os.path.realpath(own.path))}
    for file in nested:
        path = Path(os.path.realpath(file.path))
        bounds = (top_of(root) or root) if os.path.exists(path) else root / file.below
        if path in taken or not path.is_relative_to(bounds):
            problem = "is also another's" if path in taken else f"lies outside {bounds}"
            raise UsageError(
                f"{file.path}: the baseline of {file.below} {problem};"
                " run `smellscan baseline` in that sub-project"
            )
        taken.add(path)


def _from_root(baseline: Baseline, data: bytes) -> list[Identity]:
    entries = parse_baseline(data, Path(baseline.path))
    if baseline.below:
        return [entry._replace(path=f"{baseline.below}/{entry.path}") for entry in entries]
    if baseline.above:
        inside = (entry for entry in entries if is_within(entry.path, baseline.above))
        return [entry._replace(path=entry.path[len(baseline.above) + 1 :]) for entry in inside]
    return entries


def _updated(
    old: list[Identity], found: list[Identity], sight: "_Sight", result: ScanResult, prune: bool
) -> tuple[list[Identity], int, int]:
    """The entries, and how many were added and removed."""
    kept = [entry for entry in old if not sight.covers(entry)]
    judged = [entry for entry in old if sight.covers(entry)]
    # A file that was only partly read still has findings, which its kept entries account for.
    again = match(kept, found, {entry.path for entry in kept}, reworded=True)
    found = [
        new for at, new in enumerate(found) if at not in again or kept[again[at]].path != new.path
    ]
    matches = match(judged, found, result.line_counts, reworded=True)
    matched = set(matches.values())
    lost = [entry for at, entry in enumerate(judged) if at not in matched]
    unproven = list(filter(sight.may_have_missed, lost))
    if prune:
        found = [no_larger(judged[was], found[at]) for at, was in matches.items()]
    return kept + unproven + found, len(found) - len(matches), len(lost) - len(unproven)


class _Sight:
    """What one scan could see, and so which findings it can call mended."""

    def __init__(self, scan: "Scan", result: ScanResult, excludes_more: bool) -> None:
        self._scan, self._result, self._listed = scan, result, scan.listed
        self._families = {info.name: info.family for info in result.rules}
        self._subjects = {gap.subject for gap in scan.gaps}
        self._skipped = {gap.location.path for gap in scan.gaps if gap.subject.startswith(SKIPPED)}
        self._lacks_files = excludes_more or bool(self._skipped)
        self._sparse = scan.disk.listing.sparse
        self._lacks_python = bool(scan.disk.listing.uninitialised) or any(
            path.endswith(".py") for path in self._sparse
        )
        blind = {gap.location.path for gap in scan.gaps if not gap.subject.startswith(STOPPED)}
        # A gap that is placed in a manifest is about a package that any file may reach.
        self._is_all_blind = any(not at.endswith(CODE_SUFFIXES) for at in blind - self._skipped)
        self._blind = scan.importers_of(blind) if blind else blind
        self._in_preview: dict[tuple[str, str], list[int]] = {}
        for one in result.exemptions:
            if one.reason == PREVIEW:
                key = (one.rule, one.location.path)
                self._in_preview.setdefault(key, []).append(one.location.line)

    def covers(self, entry: Identity) -> bool:
        """Whether the entry's rule ran on its file, or the file has been deleted."""
        path = entry.path
        if path in self._listed:
            is_python = path.endswith((".py", ".pyw", ".ipynb")) or is_script(self._scan.disk, path)
            is_left_out = (
                path not in self._result.line_counts if is_python else self._is_foreign(path)
            )
        else:
            is_left_out = os.path.isfile(self._result.root / path)
        is_unread = entry.rule != SYNTAX_ERROR and any(is_within(path, at) for at in self._skipped)
        is_on = any(info.name == entry.rule for info in self._scan.state_of(path).selection.active)
        is_asked_for = is_on and entry.rule in self._families and self._scan.is_shown(path)
        return is_asked_for and not (is_left_out or is_unread or path in self._sparse)

    def _is_foreign(self, path: str) -> bool:
        """Whether it is an input that is ignored, excluded, vendored or generated."""
        state = self._scan.state_of(path)
        if record := state.input_records.get(path):
            return not record.is_reported
        return path.endswith(state.selection.suffixes) and path not in state.inputs

    def may_have_missed(self, entry: Identity) -> bool:
        """Whether its line is still there, and finding it may take what the scan lacked."""
        if reads_packages(self._families[entry.rule]):
            is_hampered = self._is_all_blind or entry.path in self._blind
        else:
            is_hampered = self._lacks_files and entry.rule != SYNTAX_ERROR
        is_hampered = is_hampered or self._lacks_python or STOPPED + entry.rule in self._subjects
        withheld = self._in_preview.get((entry.rule, entry.path), ())
        if not (is_hampered or withheld):
            return False
        lines = self._result.source_lines(entry.path)
        if not is_hampered:  # it lacked only `--preview`
            lines = [line for number in withheld for line in lines[number - 1 : number]]
        return any(code_digest(line, entry.symbol) == entry.code for line in lines)


def read_baseline(path: Path) -> bytes:
    """Raises UsageError for a file that is missing or unreadable."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"{path}: the baseline is not a regular file")
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise UsageError(f"{path}: no such baseline; `smellscan baseline` writes one") from None
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None


def parse_baseline(data: bytes, path: Path) -> list[Identity]:
    """Raises UsageError for a file that is damaged or of a newer format."""
    try:
        text = decode_text(data)
        version = msgspec.json.decode(text, type=_Header).version
        if version > VERSION:
            raise UsageError(
                f"{path}: baseline format {version} is newer than this smellscan reads "
                f"({VERSION}); upgrade smellscan"
            )
        entries = msgspec.json.decode(text, type=_File).findings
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
