"""Decides what to tell an agent, and when to stop sending it back."""

from collections import Counter
from collections.abc import Sequence

from smellscan.cli.hooks.memory import Memory
from smellscan.cli.hooks.protocols import Feedback
from smellscan.core.finding import Finding, Level
from smellscan.core.result import ScanResult
from smellscan.core.settings import FailOn
from smellscan.report.agent import describe
from smellscan.report.concise import one_line
from smellscan.report.display import Display
from smellscan.report.inert import inert
from smellscan.report.wording import most_severe_first, tally

MAX_ATTEMPTS = 3
# An agent that swaps one fault for another never reaches MAX_ATTEMPTS.
MAX_BLOCKS_IN_A_ROW = 5
_FINDINGS_IN_BRIEF = 3


class Review:
    """What one scan means for one conversation. It updates the conversation's memory."""

    def __init__(
        self, result: ScanResult, fail_on: FailOn, memory: Memory, display: Display
    ) -> None:
        self._result, self._memory, self._display = result, memory, display
        self._may_block = fail_on != "never"
        least = Level(fail_on) if self._may_block else Level.WARNING
        found = [finding for finding in result.findings if finding.level.rank >= least.rank]
        found += _added_suppressions(result)
        abandoned = set(memory.abandoned)
        self._open = [finding for finding in found if finding.fingerprint not in abandoned]

    def after_edit(self, edited: str | None) -> Feedback:
        """What the agent has not heard yet, and what is still wrong in the file it just edited."""
        told = set(self._memory.told)
        news = [
            finding
            for finding in self._open
            if finding.fingerprint not in told or finding.location.path == edited
        ]
        self._memory.told = [finding.fingerprint for finding in self._open]
        return Feedback(describe(news, self._result, self._display) if news else "")

    def at_end_of_turn(self) -> Feedback:
        """Everything still open, unless more tries are likely to make things worse."""
        memory = self._memory
        blocking = self._open if self._may_block else []
        attempts = {one.fingerprint: memory.attempts.get(one.fingerprint, 0) for one in blocking}
        stuck = [one for one in blocking if attempts[one.fingerprint] >= MAX_ATTEMPTS]
        if memory.blocks_in_a_row >= MAX_BLOCKS_IN_A_ROW:
            stuck = blocking
        if stuck or not blocking:
            memory.abandoned += [finding.fingerprint for finding in stuck]
            memory.attempts, memory.blocks_in_a_row = attempts, 0
            return Feedback(for_user=self._brief(stuck) if stuck else "")
        memory.attempts = {fingerprint: count + 1 for fingerprint, count in attempts.items()}
        memory.blocks_in_a_row += 1
        report = describe(blocking, self._result, self._display)
        return Feedback(f"{report}\nMend these before you finish. Do not silence them.\n")

    def _brief(self, stuck: Sequence[Finding]) -> str:
        lines = [
            f"smellscan has stopped blocking: {tally(stuck)} survived repeated attempts.",
            "More tries in this conversation tend to make things worse. Start a fresh one with:",
            "",
        ]
        for finding in most_severe_first(stuck)[:_FINDINGS_IN_BRIEF]:
            lines.append(f"Mend {one_line(finding, self._display)}")
            lines += [f"  help: {inert(finding.help)}"] if finding.help else []
        since = f" --diff {self._memory.base[:12]}" if self._memory.base else ""
        lines.append(f"Find the cause first, and check with `smellscan --format agent{since}`.")
        return "\n".join(lines) + "\n"


def _added_suppressions(result: ScanResult) -> list[Finding]:
    """A new ignore comment is reported like a finding, or it would be the cheapest repair."""
    findings = []
    seen: Counter[tuple[str, ...]] = Counter()
    for suppression in result.added_suppressions:
        identity = (suppression.location.path, *suppression.rules)
        seen[identity] += 1
        rules = ", ".join(f"`{rule}`" for rule in suppression.rules) or "findings"
        extent = " in the whole file" if suppression.whole_file else ""
        findings.append(
            Finding(
                rule="added-suppression",
                level=Level.WARNING,
                message=f"A new comment silences {rules}{extent}",
                location=suppression.location,
                help="remove it and mend the code; if the finding is wrong, tell the user why",
                fingerprint=ascii((*identity, seen[identity])),
            )
        )
    return findings
