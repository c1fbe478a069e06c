"""SARIF 2.1.0, in the subset and within the limits that GitHub code scanning accepts."""

import gzip
import posixpath
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import attrs
import sarif_om as om

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.result import ScanResult
from smellscan.core.rule_info import RuleInfo
from smellscan.core.version import VERSION
from smellscan.core.wording import counted
from smellscan.report.display import Display
from smellscan.report.inert import visible
from smellscan.report.json import dump
from smellscan.report.wording import headline, most_severe_first, reproduce_command

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
MAX_RESULTS = 25_000
MAX_GZIPPED_BYTES = 10_000_000
MAX_RELATED_LOCATIONS = 100
MAX_FLOW_LOCATIONS = 1_000
MAX_DESCRIPTION = 1_024
MAX_TAGS = 10

_PROBLEM_SEVERITY = {Level.ERROR: "error", Level.WARNING: "warning", Level.NOTE: "recommendation"}


def render(result: ScanResult, display: Display) -> str:
    """The report, less its least severe results if GitHub would refuse it whole."""
    ranked = most_severe_first(result.findings)
    kept = min(len(ranked), MAX_RESULTS)
    while True:
        dropped = counted(len(ranked) - kept, "result")
        notice = f"left out {dropped}, the least severe, to stay within GitHub's SARIF limits"
        notices = [notice] if kept < len(ranked) else []
        findings = sorted(ranked[:kept], key=Finding.sort_key)
        text = dump(_plain(_log(result, findings, notices, display)))
        size = len(text) if len(text) <= MAX_GZIPPED_BYTES else len(gzip.compress(text.encode(), 1))
        if size <= MAX_GZIPPED_BYTES or not kept:
            break
        kept = kept * MAX_GZIPPED_BYTES * 9 // (size * 10)
    for notice in notices:
        display.notify(notice)
    return text


def _log(
    result: ScanResult, findings: Sequence[Finding], notices: Sequence[str], display: Display
) -> Any:
    indexes = {rule.name: index for index, rule in enumerate(result.rules)}
    driver = om.ToolComponent(
        name="smellscan",
        version=VERSION,
        semantic_version=VERSION,
        rules=[_rule(rule) for rule in result.rules],
    )
    notifications = [om.Notification(_message(text), level="error") for text in result.failures]
    notifications += [om.Notification(_message(text), level="warning") for text in notices]
    notifications += [om.Notification(_message(text), level="note") for text in result.notices]
    invocation = om.Invocation(
        execution_successful=not result.failures,
        tool_execution_notifications=notifications or None,
    )
    run = om.Run(
        tool=om.Tool(driver=driver),
        invocations=[invocation],
        column_kind="unicodeCodePoints",
        results=[_result(one, indexes.get(one.rule), display) for one in findings],
    )
    return om.SarifLog(schema_uri=SCHEMA, version="2.1.0", runs=[run])


def _rule(rule: RuleInfo) -> Any:
    description = (rule.summary or rule.name)[:MAX_DESCRIPTION]
    security = ("security",) if rule.security_severity is not None else ()
    properties: dict[str, object] = {
        "tags": list(dict.fromkeys((rule.family, *security, *rule.tags)))[:MAX_TAGS],
        "precision": "medium" if rule.preview else "high",
        "problem.severity": _PROBLEM_SEVERITY[rule.level],
    }
    if security:
        properties["security-severity"] = f"{rule.security_severity:.1f}"
    return om.ReportingDescriptor(
        id=rule.name,
        name=rule.name.title().replace("-", ""),
        short_description=om.MultiformatMessageString(text=description),
        full_description=om.MultiformatMessageString(text=description),
        help=om.MultiformatMessageString(text=rule.page or description, markdown=rule.page or None),
        default_configuration=om.ReportingConfiguration(level=rule.level.value),
        properties=properties,
    )


def _result(finding: Finding, rule_index: int | None, display: Display) -> Any:
    sentences = [_sentence(_literal(headline(finding)))]
    related: list[Any] = []
    for step in finding.evidence:
        text = _literal(step.text)
        if step.location and _in_project(step.location) and len(related) < MAX_RELATED_LOCATIONS:
            related.append(_location(step.location, display, step.text, len(related) + 1))
            place = f"{display.path(step.location.path)}:{step.location.line_label}"
            text += f" ([{_literal(place, in_link=True)}]({len(related)}))"
        elif step.location:
            text += f" ({_literal(str(step.location))})"
        sentences.append(_sentence(text))
    if finding.help:
        sentences.append(_sentence("Help: " + _literal(finding.help)))
    if finding.reproduce:
        sentences.append("Reproduce: " + _literal(reproduce_command(finding.reproduce)))
    return om.Result(
        rule_id=finding.rule,
        rule_index=rule_index,
        level=finding.level.value,
        message=om.Message(text="\n".join(sentences)),
        locations=[_location(finding.location, display)],
        related_locations=related or None,
        code_flows=_code_flows(finding, display),
        partial_fingerprints={"smellscan/v1": finding.fingerprint} if finding.fingerprint else None,
    )


def _code_flows(finding: Finding, display: Display) -> list[Any] | None:
    steps = [step for step in finding.trace if step.location and _in_project(step.location)]
    if not steps:
        return None
    if steps[-1].location != finding.location:
        steps.append(Evidence(finding.message, finding.location))
    del steps[MAX_FLOW_LOCATIONS - 1 : -1]
    locations = [
        om.ThreadFlowLocation(location=_location(step.location, display, step.text))
        for step in steps
        if step.location
    ]
    return [om.CodeFlow(thread_flows=[om.ThreadFlow(locations=locations)])]


def _in_project(location: Location) -> bool:
    return not posixpath.isabs(location.path) and not location.path.startswith("../")


def _location(
    location: Location, display: Display, text: str = "", number: int | None = None
) -> Any:
    location = location.in_file
    uri = quote(display.path(location.path), errors="surrogateescape")
    start = (max(1, location.line), max(1, location.column))
    end = max(start, (location.end_line, max(1, location.end_column)))
    region = om.Region(
        start_line=start[0], start_column=start[1], end_line=end[0], end_column=end[1]
    )
    physical = om.PhysicalLocation(artifact_location=om.ArtifactLocation(uri=uri), region=region)
    return om.Location(
        id=number, physical_location=physical, message=_message(text) if text else None
    )


def _message(text: str) -> Any:
    return om.Message(text=_literal(text))


def _literal(text: str, in_link: bool = False) -> str:
    """Text that a viewer takes for neither a placeholder nor a link."""
    text = visible(text).replace("{", "{{").replace("}", "}}")
    return re.sub(r"[\\\[\]]", r"\\\g<0>", text) if in_link or "](" in text else text


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else text + "."


# Each of these means something else, or is refused by GitHub, when it is left out.
_KEPT_AT_DEFAULT = {"level", "startColumn", "columnKind"}


def _plain(value: Any) -> Any:
    """sarif-om's objects as JSON data; it has no serializer of its own."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not attrs.has(type(value)):
        return value
    data = {}
    for field in attrs.fields(type(value)):
        item = getattr(value, field.name)
        if item is None:
            continue
        key, default = field.metadata["schema_property_name"], field.default
        if hasattr(default, "factory"):
            default = default.factory()
        if item != default or key in _KEPT_AT_DEFAULT:
            data[key] = _plain(item)
    return data
