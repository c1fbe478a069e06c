"""Which findings matter most, and which share a cause."""

from collections import Counter
from collections.abc import Callable, Iterable

from smellscan.core.finding import Evidence, Finding
from smellscan.core.rule_info import RuleInfo

MANY = 3

# What lets an attacker in, what fails, what is silently wrong, what proves nothing, what is hard
# to read. A family that is not named, such as a plug-in's, comes after the silently wrong.
_FAMILY_HARM = {
    "security": 3,
    "api": 2,
    "wiring": 2,
    "reliability": 1,
    "units": 1,
    "tests": -1,
    "structure": -2,
}


def harm_order(rules: Iterable[RuleInfo]) -> Callable[[Finding], tuple[float, ...]]:
    """A sort key that puts the most harmful first, by level and then by rule."""
    by_rule = {
        rule.name: (
            -_FAMILY_HARM.get("security" if rule.security_severity else rule.family, 0),
            -(rule.security_severity or 0),
            -rule.level.rank,
            rule.preview,
        )
        for rule in rules
    }
    return lambda finding: (-finding.level.rank, *by_rule.get(finding.rule, (0, 0, 0, 0)))


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """In the order given: each finding alone, or MANY and more with one cause, at the first."""
    findings = list(findings)
    uses = Counter((_words(finding), step) for finding in findings for step in finding.evidence)
    causes = [_cause(finding, uses) for finding in findings]
    sizes = Counter(causes)
    groups: dict[object, list[Finding]] = {}
    for index, (finding, cause) in enumerate(zip(findings, causes, strict=True)):
        groups.setdefault(cause if cause and sizes[cause] >= MANY else index, []).append(finding)
    return list(groups.values())


def _words(finding: Finding) -> tuple[str, ...]:
    return finding.rule, finding.level, finding.message, finding.help, finding.reproduce


def _cause(finding: Finding, uses: Counter[tuple[tuple[str, ...], Evidence]]) -> object:
    """The same words about a named thing, and the same thing: two classes may share a name.

    A reproduction gives the thing's full name. Else it is the place that most such proofs cite.
    """
    if finding.trace or finding.extent or "`" not in finding.message:
        return None
    words = _words(finding)
    cited = [step for step in finding.evidence if step.location and not finding.reproduce]
    return words, max(cited, key=lambda step: uses[words, step], default=None)
