"""Quick fixes, and "suppress here"."""

import tokenize
from collections.abc import Iterator, Sequence

from lsprotocol import types as lsp

from smellscan.core.finding import Finding
from smellscan.engine.cache.records import SYNTAX_ERROR, UNUSED_SUPPRESSION
from smellscan.engine.findings.suppression import with_suppression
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
        if finding.rule not in (SYNTAX_ERROR, UNUSED_SUPPRESSION):
            splice = _suppression(report.planner.text, finding)
            edit = _edit(report, [splice], client)
            suppressions[splice] = _action(f"Suppress {finding.rule} here", edit, diagnostic, False)
    return [*fixes, *suppressions.values()]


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
    number = _line_for_comment(text.lines, min(finding.location.line, len(text.lines)))
    line = text.lines[number - 1]
    start = text.offset(number, 1)
    return Splice(start, start + len(line), with_suppression(line, finding.rule))


def _line_for_comment(lines: Sequence[str], line: int) -> int:
    """`line`, unless it ends in a string or a backslash; then its statement's last line."""
    try:
        for token in tokenize.generate_tokens((one + "\n" for one in lines).__next__):
            ends_line = token.type == tokenize.NL and token.start[0] == line
            if ends_line or (token.type == tokenize.NEWLINE and token.start[0] >= line):
                return token.start[0]
    except (SyntaxError, tokenize.TokenError):
        return line
    return line
