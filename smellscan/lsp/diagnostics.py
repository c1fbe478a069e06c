"""Findings as diagnostics and hovers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.core.rule_info import RuleInfo
from smellscan.engine.sources.listing import CODE_SUFFIXES
from smellscan.fixes.planning import Planner
from smellscan.fixes.text import Text
from smellscan.lsp.drafts import Document
from smellscan.lsp.positions import overlap
from smellscan.report.inert import visible

_SEVERITIES = {
    Level.ERROR: lsp.DiagnosticSeverity.Error,
    Level.WARNING: lsp.DiagnosticSeverity.Warning,
    Level.NOTE: lsp.DiagnosticSeverity.Information,
}


@dataclass(frozen=True)
class Client:
    """What the editor said that it understands."""

    codec: PositionCodec
    shows_related: bool
    checks_versions: bool  # of the documents that an edit changes
    shows_markdown: bool


@dataclass(frozen=True)
class FileReport:
    """What the editor was last told about one file."""

    uri: str
    document: Document | None  # None unless the file is open
    findings: Sequence[Finding]
    diagnostics: Sequence[lsp.Diagnostic]  # one for each finding
    rules: Mapping[str, RuleInfo]
    found: Sequence[Finding] = ()  # as the scan gave them, so that only what changes is masked

    def within(self, area: lsp.Range) -> list[tuple[Finding, lsp.Diagnostic]]:
        """The findings that a range touches."""
        pairs = zip(self.findings, self.diagnostics, strict=True)
        return [pair for pair in pairs if overlap(pair[1].range, area)]

    @cached_property
    def planner(self) -> Planner:
        """For the open document. It is kept because editors ask at every move of the cursor."""
        text = Text(self.document.text if self.document else "")
        is_python = any(finding.location.path.endswith(CODE_SUFFIXES) for finding in self.findings)
        return Planner(text, is_python=is_python)


def diagnostic(
    finding: Finding,
    area: lsp.Range,
    locate: Callable[[Location], lsp.Location],
    client: Client,
) -> lsp.Diagnostic:
    """Steps that have a place become related locations; the others join the message."""
    steps = [(f"{n}. {step.text}", step.location) for n, step in enumerate(finding.trace, 1)]
    steps += [(step.text, step.location) for step in finding.evidence]
    lines = [finding.message]
    related = []
    for text, location in steps:
        if location and client.shows_related:
            related.append(lsp.DiagnosticRelatedInformation(locate(location), visible(text)))
        else:
            lines.append(f"{text} ({location})" if location else text)
    if finding.help:
        lines.append(f"help: {finding.help}")
    return lsp.Diagnostic(
        range=area,
        message="\n".join(map(visible, lines)),
        severity=_SEVERITIES[finding.level],
        code=finding.rule,
        source="smellscan",
        related_information=related or None,
    )


def hover(report: FileReport, position: lsp.Position, client: Client) -> lsp.Hover | None:
    """The page of each rule with a finding at a position. It holds no text from scanned code."""
    found = report.within(lsp.Range(position, position))
    names = dict.fromkeys(finding.rule for finding, _ in found)
    pages = [report.rules[name].page for name in names if name in report.rules]
    if not any(pages):
        return None
    kind = lsp.MarkupKind.Markdown if client.shows_markdown else lsp.MarkupKind.PlainText
    return lsp.Hover(lsp.MarkupContent(kind, "\n\n---\n\n".join(pages)), found[0][1].range)
