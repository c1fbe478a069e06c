"""Reports `loosened-gate`: what the later code draws under the earlier gate, and no longer does."""

import dataclasses
from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from smellscan.core.errors import UsageError
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Finding
from smellscan.core.result import ScanResult, fails
from smellscan.core.rule_info import RuleInfo
from smellscan.engine.cache.records import LOOSENED_GATE, UNCHECKED_CODE
from smellscan.engine.findings.assembly import path_filter
from smellscan.engine.findings.identity import with_fingerprints
from smellscan.engine.findings.suppression import Silencer
from smellscan.engine.request import Gate, Request
from smellscan.engine.run.comparing import Base
from smellscan.engine.run.configuration import SETTINGS_FILES
from smellscan.engine.run.scan import Scan
from smellscan.engine.sources.discovery import GENERATED, IGNORED
from smellscan.engine.sources.hiding import newly_generated, newly_ignored

_HEADER = "a generator's header"
_HELP = "undo that and mend the code; if the finding is wrong, say why to whoever reviews this"


class Spared(Reason):
    """Why a hidden finding is not reported."""

    NEW_GENERATED_FILE = "new-generated-file"


class _Hidden(NamedTuple):
    note: Finding
    would_fail: bool
    is_spared: bool
    rule: RuleInfo


class Loosening:
    """One scanned change. It is scanned again only if it touches the gate."""

    def __init__(
        self,
        scan: Scan,
        result: ScanResult,
        gate_of: Callable[[str, Collection[str]], Gate],
        rescan: Callable[[Gate, Collection[str]], Scan],
    ) -> None:
        self._scan, self._result, self._gate_of, self._rescan = scan, result, gate_of, rescan
        self._files, self._selection = scan.state.records(), scan.state.selection
        self._notices: list[str] = []

    def reported(self, request: Request, *, has_config: bool) -> ScanResult:
        """The result, with a note for each finding that the gate of every base would show."""
        hidden: dict[object, _Hidden] | None = None
        bases: list[Base | None] = [*self._scan.bases]
        for base in bases or [None] * (request.earlier_gate is not None):
            found = self._hidden_from(base, request, has_config)
            hidden = found if hidden is None else {at: hidden[at] for at in hidden if at in found}
            if not hidden:
                break
        result, every = self._result, list((hidden or {}).values())
        kept = [entry for entry in every if not entry.is_spared]
        notes = with_fingerprints(entry.note for entry in kept)
        spared = (
            Exemption(entry.note.location, LOOSENED_GATE, Spared.NEW_GENERATED_FILE.value)
            for entry in every
            if entry.is_spared
        )
        return dataclasses.replace(
            result,
            findings=tuple(sorted([*result.findings, *notes], key=Finding.sort_key)),
            rules=tuple(
                {rule.name: rule for rule in (*result.rules, *(e.rule for e in kept))}.values()
            ),
            notices=(*result.notices, *self._notices),
            exemptions=(*result.exemptions, *spared),
            evasions=frozenset(
                note.fingerprint
                for note, entry in zip(notes, kept, strict=True)
                if entry.would_fail
            ),
        )

    def _hidden_from(
        self, base: Base | None, request: Request, has_config: bool
    ) -> dict[object, _Hidden]:
        scan, gate = self._scan, request.earlier_gate
        # No commit shows a rule in `.git/info/exclude`, or a `.gitignore` that ignores itself.
        ignored = [path for path in request.flagged if scan.sources.silent.get(path) == IGNORED]
        revealed = dict.fromkeys(ignored, "git's ignore rules")
        revealed |= self._taken_out(base) if base else {}
        is_marked = bool(
            scan.added_comments()
            or scan.only_in_baseline
            or revealed.keys() & {*self._files, *scan.sources.inputs}
        )
        touched = {*revealed, *(base.changed if base else ())}
        if not (gate or is_marked or has_config or touched.intersection(SETTINGS_FILES)):
            return {}
        try:
            gate = gate or self._gate_of(base.commit if base else "", revealed)
            if gate.settings == scan.gate.settings and not is_marked:
                return {}
            return self._judged(self._rescan(gate, revealed), revealed, base)
        except UsageError as error:
            self._notices.append(f"the earlier settings were not compared: {error}")
            return self._judged(
                self._rescan(Gate(scan.gate.settings, None), revealed), revealed, base
            )

    def _taken_out(self, base: Base) -> dict[str, str]:
        """The files that the change leaves out of the scan, each with how."""
        scan, changed, silent = self._scan, set(base.changed), self._scan.sources.silent
        names = {path.rpartition("/")[2] for path in changed}
        files: dict[str, str] = {}
        if ".gitignore" in names and scan.snapshot is scan.disk:
            ignored = [p for p in scan.unseen if silent.get(p) == IGNORED or p in SETTINGS_FILES]
            files = dict.fromkeys(newly_ignored(ignored, base.snapshot, scan.disk), "`.gitignore`")
        generated = [
            path
            for path, record in self._files.items()
            if not record.is_reported
            and silent.get(path, GENERATED) == GENERATED
            and (".gitattributes" in names or (path in changed and path not in silent))
        ]
        if ".gitattributes" in names:
            generated += [path for path in scan.sources.inputs if silent.get(path) == GENERATED]
        for path in newly_generated(generated, base.snapshot, base.files) if generated else ():
            files[path] = "`linguist-generated`" if path in silent else _HEADER
        return files

    def _judged(
        self, strict: Scan, revealed: dict[str, str], base: Base | None
    ) -> dict[object, _Hidden]:
        result, settings = strict.run(), strict.gate.settings
        rule = result.rule(LOOSENED_GATE)
        if rule is None:
            return {}
        # The change can raise this rule's level, and neither lower it nor hide it by a minimum.
        rule = max(rule, self._result.rule(LOOSENED_GATE) or rule, key=lambda info: info.level.rank)
        is_allowed = path_filter(strict.state, settings)
        shown = {_place(finding): finding for finding in self._result.findings}
        hidden = {}
        for finding in result.findings:
            would_fail, now = fails(finding, settings.fail_on), shown.get(_place(finding))
            if now and (fails(now, self._result.fail_on) or not would_fail):
                continue
            path = finding.location.path
            means = revealed.get(path) or self._means(finding, strict.gate)
            note = Finding(
                rule=LOOSENED_GATE,
                level=rule.level,
                message=f"The change adds this `{finding.rule}` {finding.level} and gets it past"
                f" the gate with {means}: {finding.message}",
                location=finding.location,
                evidence=finding.evidence,
                help=_HELP,
                symbol=finding.symbol,
                subject=f"{finding.rule} {finding.subject or finding.message}",
            )
            is_spared = (
                means == _HEADER
                and base is not None
                and path not in base.files
                and self._selection.families.get(finding.rule) == "structure"
            )
            if is_allowed(note):
                hidden[_place(finding)] = _Hidden(note, would_fail, is_spared, rule)
        return hidden

    def _means(self, finding: Finding, earlier: Gate) -> str:
        record = self._files.get(finding.location.path)
        if record and Silencer(record.summary.suppressions, self._selection).silences(finding):
            return "an ignore comment"
        if _place(finding) in map(_place, self._scan.only_in_baseline):
            return "the baseline"
        old, new = to_builtins(earlier.settings), to_builtins(self._scan.gate.settings)
        changed = {key: key for key in new if new[key] != old[key]}
        was, now = (table["rules"].get(finding.rule, {}).get("level") for table in (old, new))
        if was != now:
            changed["rules"] = f"rules.{finding.rule}.level"
        keys = ", ".join(f"`{name}`" for name in changed.values())
        return f"a change to the settings ({keys})" if keys else "a file that it leaves out"


def _place(finding: Finding) -> object:
    """What is the same under two gates. Gaps of one cause are shown as one, at the first."""
    at = replace(finding.location, cell=None)
    return finding.rule, finding.help if finding.rule == UNCHECKED_CODE else at
