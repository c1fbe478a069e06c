"""Quick fixes, and "suppress here"."""

from collections.abc import Iterator, Sequence

from lsprotocol import types as lsp

from smellscan.core.finding import Finding
from smellscan.engine.cache.records import SYNTAX_ERROR, UNUSED_SUPPRESSION
from smellscan.engine.findings.suppression import with_suppression
from smellscan.engine.run.catalogue import catalogue, suffixes_of
from smellscan.engine.sources.listing import CODE_SUFFIXES
from smellscan.fixes.text import CannotFix, Splice, Text
from smellscan.lsp.diagnostics import Client, FileReport
from smellscan.lsp.positions import position
from smellscan.report.inert import visible


def code_actions(report: FileReport, area: lsp.Range, client: Client) -> list[lsp.CodeAction]:
    """The repairs that `--fix` would make in a range, unsafe ones too, then the suppressions."""
    if area.start == area.end and not report.within(area):
        area = lsp.Range(lsp.Position(area.start.line, 0), lsp.Position(area.start.line, 2**31 - 1))
    fixes, suppressions = [], {}
    for finding, diagnostic in report.within(area):
        for title, splices, is_safe in _repairs(report, finding):
            fixes.append(_action(title, _edit(report, splices, client), diagnostic, is_safe))
        if _can_be_suppressed(finding):
            splice = _suppression(report.planner.text, finding)
            edit = _edit(report, [splice], client)
            suppressions[splice] = _action(f"Suppress {finding.rule} here", edit, diagnostic, False)
    return [*fixes, *suppressions.values()]


def _can_be_suppressed(finding: Finding) -> bool:
    """A `requirements.txt` has a template's suffix, and a template's comment would spoil it."""
    suffixes = (*CODE_SUFFIXES, *suffixes_of(catalogue().rules[finding.rule]))
    is_meta = finding.rule in (SYNTAX_ERROR, UNUSED_SUPPRESSION)
    return finding.location.path.endswith(suffixes) and not is_meta


def _repairs(report: FileReport, finding: Finding) -> Iterator[tuple[str, list[Splice], bool]]:
    """The finding's repair, if it has one that fits."""
    if repair := finding.repair:
        try:
            splices = report.planner.splices(repair)
        except CannotFix:
            return
        title = visible(repair.title[:1].upper() + repair.title[1:])
        yield title if repair.safe else f"{title} (unsafe)", splices, repair.safe


def _action(
    title: str, edit: lsp.WorkspaceEdit, diagnostic: lsp.Diagnostic, is_preferred: bool
) -> lsp.CodeAction:
    return lsp.CodeAction(
        title=title,
        kind=lsp.CodeActionKind.QuickFix,
        diagnostics=[diagnostic],
        is_preferred=is_preferred or None,
        edit=edit,
    )


def _edit(report: FileReport, splices: Sequence[Splice], client: Client) -> lsp.WorkspaceEdit:
    text = report.planner.text

    def at(offset: int) -> lsp.Position:
        return position(text.lines, *text.position(offset), client.codec)

    edits = [lsp.TextEdit(lsp.Range(at(one.start), at(one.end)), one.text) for one in splices]
    if client.checks_versions and report.document:
        target = lsp.OptionalVersionedTextDocumentIdentifier(report.uri, report.document.version)
        return lsp.WorkspaceEdit(document_changes=[lsp.TextDocumentEdit(target, edits)])
    return lsp.WorkspaceEdit(changes={report.uri: edits})


def _suppression(text: Text, finding: Finding) -> Splice:
    number, line = with_suppression(text.lines, finding.location, finding.rule)
    start = text.offset(number, 1)
    return Splice(start, start + len(text.lines[number - 1]), line)
