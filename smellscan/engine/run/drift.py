"""Checks a project whose framework is installed in a later release than its pins allow.

No error or fix may rest on that release. But a model that lacks a field lacks it in both, so what
only that release shows is kept, as a warning.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.environment.model import BrokenPin
from smellscan.environment.pins import majors_ahead
from smellscan.program.program import Program
from smellscan.program.store.tracking import query

Results = Iterable[Finding | Exemption]


def despite_drift(program: Program, check: Callable[..., Results], *args: Any) -> Results:
    """`check(*args, program)`, and what it finds with such a framework taken as it is."""
    tolerant = _tolerant(program)
    return _merged(program, tolerant, check, args) if tolerant else check(*args, program)


@query(on_cycle=None)
def _tolerant(program: Program) -> Program | None:
    libraries = program.libraries
    kept = [pin for pin in libraries.broken_pins if not _is_drift(program, pin)]
    if len(kept) == len(libraries.broken_pins):
        return None
    view = libraries.with_pins(kept)
    return Program(program.project, view, program.knowledge, program.frameworks, deep=program.deep)


def _is_drift(program: Program, pin: BrokenPin) -> bool:
    installed = program.libraries.distributions()[pin.package]
    ahead = majors_ahead(pin.specifier, installed.version)
    return ahead is not None and any(
        ahead <= framework.compatible_majors
        for framework in program.frameworks
        if not set(framework.packages).isdisjoint(installed.modules)
    )


def _merged(
    program: Program, tolerant: Program, check: Callable[..., Results], args: tuple[Any, ...]
) -> Iterator[Finding | Exemption]:
    results = list(check(*args, tolerant))
    findings = [result for result in results if isinstance(result, Finding)]
    if not findings:  # as nearly always, so that few checks run twice
        yield from results
        return
    proven = list(check(*args, program))
    yield from proven
    places = {result.location for result in proven if isinstance(result, Finding)}
    drifted = [pin for pin in program.libraries.broken_pins if _is_drift(program, pin)]
    names = ", ".join(dict.fromkeys(f"`{pin.package}`" for pin in drifted))
    caveat = Evidence(f"this goes by a later release than the project's pins allow, of {names}")
    for finding in findings:
        if finding.location not in places:
            level = Level.WARNING if finding.level is Level.ERROR else finding.level
            yield replace(finding, level=level, repair=None, evidence=(*finding.evidence, caveat))
