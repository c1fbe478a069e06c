"""The projects that the editor has open, and what it has been told about each file.

Only the worker thread uses this.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lsprotocol import types as lsp
from pygls.uris import from_fs_path, to_fs_path

from smellscan.core.errors import UsageError
from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.core.result import ScanResult
from smellscan.core.snapshot import NOTEBOOK_SUFFIX
from smellscan.engine.cache.records import SYNTAX_ERROR
from smellscan.engine.request import Request
from smellscan.engine.run.catalogue import input_suffixes
from smellscan.engine.run.gates import enclosing
from smellscan.engine.run.runtime import get_ready
from smellscan.engine.scanner import Scanner
from smellscan.engine.sources.listing import PYTHON_SUFFIXES
from smellscan.engine.sources.roots import find_root, is_project, top_of
from smellscan.fixes.text import LINE_END
from smellscan.lsp.diagnostics import Client, FileReport, diagnostic
from smellscan.lsp.drafts import Document, Draft
from smellscan.lsp.positions import range_in_json, range_of
from smellscan.report.masking import masked_finding

_INSTALLED = frozenset({"site-packages", "dist-packages"})


@dataclass(frozen=True)
class EditorState:
    """What a check is to reflect."""

    folders: Sequence[str]  # URIs
    documents: Sequence[Document]
    edited: Collection[str]  # URIs of the documents that changed since the last check
    is_only_edits: bool  # so projects that hold none of them need no check
    is_outdated: Callable[[], bool] = lambda: False  # whether a later edit is waiting


class Outdated(Exception):
    """A check gave way to a later edit. The next one does what it left."""


class Workspace:
    """Keeps a scanner for each project, and publishes the diagnostics that change."""

    def __init__(
        self,
        client: Client,
        publish: Callable[[FileReport], None],
        tell: Callable[[lsp.MessageType, str], None],
    ) -> None:
        self._client = client
        self._publish = publish
        self._tell = tell
        self._scanners: dict[Path, Scanner | None] = {}  # by root; None until its settings load
        self._told: dict[Path, list[tuple[lsp.MessageType, str]]] = {}
        self._drafts: dict[Path, Draft] = {}
        self._reports: dict[Path, FileReport] = {}
        self._spellings: dict[Path, Path] = {}  # each folder, to the client's name for it

    def check(self, state: EditorState) -> None:
        """Bring the editor's diagnostics up to date. Raises Outdated."""
        folders = [Path(name) for uri in state.folders if (name := to_fs_path(uri))]
        self._spellings = {folder.resolve(): folder for folder in folders if folder.is_dir()}
        self._update_drafts(state.documents)
        known = set(self._scanners)
        self._scanners = {root: self._scanners.get(root) for root in self._roots()}
        for path in [path for path in self._reports if self._owner(path) is None]:
            self._withdraw(path)
        edited = [path for path, one in self._drafts.items() if one.document.uri in state.edited]
        owners = {self._owner(path) for path in edited}
        for root in sorted(self._scanners, key=lambda root: (root not in owners, root)):
            first = [path for path in edited if path.is_relative_to(root)]
            if first or not state.is_only_edits or known != set(self._scanners):
                self._check_project(root, first, state)
        if not state.is_outdated():
            get_ready()

    def _update_drafts(self, documents: Iterable[Document]) -> None:
        drafts = {}
        for document in documents:
            path = _real_path(document)
            if path is not None and not _INSTALLED.intersection(path.parts):
                drafts[path] = self._drafts.get(path) or Draft(path, document)
                drafts[path].update(document)
        self._drafts = drafts

    def _roots(self) -> set[Path]:
        """Each folder's project, and any other that holds an open file.

        A sub-project is checked with the project around it, unless that leaves it out.
        """
        roots = {find_root([folder]) for folder in self._spellings}
        nested = set()
        for path, draft in self._drafts.items():
            root = find_root([next(folder for folder in path.parents if folder.is_dir())])
            is_inside = any(path.is_relative_to(outer) for outer in roots)
            is_inside |= not self._spellings
            if (is_inside and is_project(root)) or (draft.is_python and not self._spellings):
                nested.add(root)
        roots |= nested
        return {root for root in roots if not any(_is_part_of(root, outer) for outer in roots)}

    def _owner(self, path: Path) -> Path | None:
        return next((folder for folder in path.parents if folder in self._scanners), None)

    def _check_project(self, root: Path, first: Sequence[Path], state: EditorState) -> None:
        def give_way(stage: str, done: int, total: int) -> None:
            if stage == "checking" and state.is_outdated():
                raise Outdated

        unsaved = {
            path.relative_to(root).as_posix(): draft.analysed
            for path, draft in self._drafts.items()
            if path.is_relative_to(root)
        }
        request = Request(
            unsaved=unsaved,
            may_be_empty=True,
            gaps_by_file=True,
            progress=give_way,
            first=tuple(path.relative_to(root).as_posix() for path in first),
            on_first=lambda result: self._show(result, first),
        )
        try:
            scanner = self._scanners[root] = self._scanners[root] or Scanner(root, jobs=1)
            result = scanner.scan(request)
        except UsageError as error:
            self._say(root, [(lsp.MessageType.Error, str(error))])
            for path in [path for path in self._reports if self._owner(path) == root]:
                self._withdraw(path)
            return
        notices = (
            f"checking against {result.environment}",
            *(f"checking {sub.path} against {sub.environment}" for sub in result.sub_projects),
            *result.notices,
        )
        messages = [(lsp.MessageType.Log, f"{root}: {notice}") for notice in notices]
        self._say(root, messages + [(lsp.MessageType.Error, one) for one in result.failures])
        found = {root / path for path in {finding.location.path for finding in result.findings}}
        self._show(result, sorted({*found, *self._reports, *self._drafts}))

    def _say(self, root: Path, messages: list[tuple[lsp.MessageType, str]]) -> None:
        """Pass on what the last check did not say already."""
        for message in messages:
            if message not in self._told.get(root, ()):
                self._tell(*message)
        self._told[root] = messages

    def _show(self, result: ScanResult, paths: Iterable[Path]) -> None:
        by_path: dict[str, list[Finding]] = defaultdict(list)
        for finding in result.findings:
            by_path[finding.location.path].append(finding)
        for path in paths:
            if self._owner(path) == result.root:
                self._show_file(result, path, by_path)

    def _show_file(
        self, result: ScanResult, path: Path, by_path: Mapping[str, list[Finding]]
    ) -> None:
        name = path.relative_to(result.root).as_posix()
        findings = by_path.get(name, [])
        draft = self._drafts.get(path)
        document = draft.document if draft else None
        old = self._reports.get(path)
        is_half_typed = draft and draft.error and name in result.line_counts
        if old and (old.document, old.found) == (document, findings) and not is_half_typed:
            return
        found, findings = findings, [masked_finding(finding, result) for finding in findings]
        if draft and is_half_typed:
            rule = result.rule(SYNTAX_ERROR)
            least = Level((result.sub_project_of(name) or result).min_level)
            is_shown = rule and rule.level.rank >= least.rank
            findings = draft.adjusted(name, findings, rule.level if rule and is_shown else None)
        if old and (old.document, old.findings) == (document, findings):
            self._reports[path] = replace(old, found=found)
            return
        uri = self._uri(path)
        if old and (old.uri != uri or not (findings or document)):
            self._withdraw(path)
        if findings or document:
            self._reports[path] = replace(
                self._report(result, uri, document, findings), found=found
            )
            self._publish(self._reports[path])

    def _report(
        self, result: ScanResult, uri: str, document: Document | None, findings: list[Finding]
    ) -> FileReport:
        codec = self._client.codec

        def locate(at: Location) -> lsp.Location:
            path, area = result.root / at.path, range_of(result.source_lines(at.path), at, codec)
            cells = self._drafts[path].document.cells if path in self._drafts else None
            if at.cell and cells:
                return lsp.Location(cells[at.cell.number - 1].uri, area)
            is_notebook = at.path.endswith(NOTEBOOK_SUFFIX)
            return lsp.Location(self._uri(path), range_in_json(at) if is_notebook else area)

        lines = LINE_END.split(document.text) if document and document.cells is None else None
        diagnostics = []
        for finding in findings:
            at = finding.location
            area = range_of(lines, at, codec) if lines else locate(at).range
            diagnostics.append(diagnostic(finding, area, locate, self._client))
        rules = {rule.name: rule for rule in result.rules}
        return FileReport(uri, document, findings, diagnostics, rules)

    def _withdraw(self, path: Path) -> None:
        self._publish(FileReport(self._reports.pop(path).uri, None, (), (), {}))

    def _uri(self, path: Path) -> str:
        """As the client spells it: its folder may be reached through a link."""
        if path in self._drafts:
            return self._drafts[path].document.uri
        for folder, spelling in self._spellings.items():
            if path.is_relative_to(folder):
                path = spelling / path.relative_to(folder)
                break
        return from_fs_path(str(path)) or path.as_uri()


def _is_part_of(root: Path, outer: Path) -> bool:
    if outer not in root.parents or top_of(root) != top_of(outer):
        return False
    try:
        return outer in dict(enclosing(root, outer))
    except UsageError:  # its scan will say so
        return True


def _real_path(document: Document) -> Path | None:
    """The path of a Python file, a notebook or an input, with its folders' links resolved."""
    name = to_fs_path(document.uri)
    # A notebook that is open as text may be its JSON, or a script that a plug-in made of it.
    suffixes = (*PYTHON_SUFFIXES, *input_suffixes()) if document.cells is None else NOTEBOOK_SUFFIX
    if name is None or not name.endswith(suffixes):
        return None
    return Path(name).parent.resolve() / Path(name).name
