"""What `--stats` prints: findings by rule, exemptions, and how much could be checked."""

from collections import Counter

from smellscan.core.result import Coverage, ScanResult
from smellscan.report.inert import inert

_REASONS_SHOWN = 5


def render_stats(result: ScanResult) -> str:
    """The tables."""
    lines = []
    by_rule = Counter(finding.rule for finding in result.findings)
    if by_rule:
        lines += ["Findings by rule:", *(f"{n:>9,}  {rule}" for rule, n in _commonest(by_rule))]
    spared = Counter(f"{one.rule}: {one.reason}" for one in result.exemptions)
    if spared:
        lines += ["Exemptions:", *(f"{n:>9,}  {name}" for name, n in _commonest(spared))]
    for kind, coverage in sorted(result.coverage.items()):
        lines += _coverage(kind, coverage)
    return "".join(line + "\n" for line in lines)


def _coverage(kind: str, coverage: Coverage) -> list[str]:
    total = coverage.checked + sum(coverage.unchecked.values())
    if not total:
        return []
    reasons = _commonest(coverage.unchecked)
    rest = sum(count for _, count in reasons[_REASONS_SHOWN:])
    reasons[_REASONS_SHOWN:] = [("other reasons", rest)] if rest else []
    share = coverage.checked * 1000 // total / 10  # rounded down, so that 100% means all
    heading = f"{kind}: checked {coverage.checked:,} of {total:,} ({share}%)"
    rows = [f"{count:>9,}  {inert(reason)}" for reason, count in reasons]
    return [heading + ("; not checked:" if rows else ""), *rows]


def _commonest(counts: dict[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))
