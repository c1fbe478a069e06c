"""Decides what to tell an agent, and when to stop sending it back."""

from collections.abc import Collection, Sequence

from smellscan.cli.hooks.memory import Memory
from smellscan.cli.hooks.protocols import Feedback
from smellscan.core.finding import Finding
from smellscan.core.result import ScanResult, fails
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
        self,
        result: ScanResult,
        memory: Memory,
        others: Sequence[Memory],
        display: Display,
        base: str,
    ) -> None:
        self._result, self._memory, self._display, self._base = result, memory, display, base
        self._open = [
            finding
            for finding in result.findings
            if (_is_worth_telling(finding, result) or finding.fingerprint in result.evasions)
            and finding.fingerprint not in memory.abandoned
            and not (memory.subagent and _is_anothers(finding, memory, others))
        ]
        # A later edit, or the agent that started this one, may yet mend these unasked.
        self._can_wait = {rule.name for rule in result.rules if rule.level_when_added}
        if memory.subagent:
            self._open = [finding for finding in self._open if finding.rule not in self._can_wait]

    def after_edit(self, edited: Collection[str]) -> Feedback:
        """What the agent has not heard yet, and what is still wrong in the file it just edited."""
        told = set(self._memory.told)
        news = [
            finding
            for finding in self._open
            if finding.fingerprint not in told or finding.location.path in edited
            if finding.rule not in self._can_wait
        ]
        self._memory.told = [finding.fingerprint for finding in self._open]
        return Feedback(describe(news, self._result, self._display) if news else "")

    def at_end_of_turn(self) -> Feedback:
        """Everything still open, unless more tries are likely to make things worse."""
        memory, result = self._memory, self._result
        blocking = [
            finding
            for finding in self._open
            if result.is_failing(finding) or finding.fingerprint in result.evasions
        ]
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
        since = f" --diff {self._base[:12]}" if self._base else ""
        lines.append(f"Find the cause first, and check with `smellscan --format agent{since}`.")
        return "\n".join(lines) + "\n"


def _is_worth_telling(finding: Finding, result: ScanResult) -> bool:
    fail_on = result.fail_on_for(finding)
    return fails(finding, "warning" if fail_on == "never" else fail_on)


def _is_anothers(finding: Finding, memory: Memory, others: Sequence[Memory]) -> bool:
    """A finding is for whoever edited its file, or else for whoever met it first."""
    name, path = finding.fingerprint, finding.location.path
    if name in memory.inherited:
        return True
    is_own = path in memory.edited or name in memory.told
    return not is_own and any(path in other.edited or name in other.told for other in others)
