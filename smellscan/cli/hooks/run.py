"""One call of a hook, from the event to the reply."""

import dataclasses
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from smellscan.cli.check import report_trouble
from smellscan.cli.hooks.feedback import Review
from smellscan.cli.hooks.memory import Memory, Records, Start
from smellscan.cli.hooks.protocols import Event, Feedback, Moment, read_event, reply
from smellscan.cli.options import open_scanner
from smellscan.cli.streams import write_aside, write_report
from smellscan.core.errors import UsageError
from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.core.result import ScanResult
from smellscan.engine.cache.entries import key_of
from smellscan.engine.cache.records import LOOSENED_GATE
from smellscan.engine.request import Request
from smellscan.engine.scanner import Scanner
from smellscan.engine.sources import git, history
from smellscan.engine.sources.roots import find_root, in_main_checkout, top_of
from smellscan.report.display import display_in_folder
from smellscan.report.json import dump
from smellscan.report.masking import without_secrets


def run_hook(agent: str, options: dict[str, Any]) -> None:
    """Answer the event on standard input."""
    event = read_event(agent, sys.stdin.buffer.read())
    projects = dict.fromkeys(find_root([folder]) for folder in event.folders)
    parts = [part for project in projects for part in _Call(agent, event, project, options).run()]
    feedback = Feedback(
        for_agent="".join(part.for_agent for part in parts),
        for_user="".join(part.for_user for part in parts),
    )
    if agent == "cursor":  # its reply has no field for the user, but its hook log shows this
        write_aside(feedback.for_user)
    write_report(dump(reply(agent, event, feedback)))


class _Call:
    """What an event means for one project, in whichever of its checkouts the agent works."""

    def __init__(self, agent: str, event: Event, project: Path, options: dict[str, Any]) -> None:
        self._event, self._project, self._options = event, project, options
        self._top = top = top_of(project) or project
        self._records = records = Records(agent, event.conversation, in_main_checkout(top) or top)
        self._roots = {at: at / project.relative_to(top) for at in (top, *history.checkouts(top))}
        self._start = records.start() or self._begin()
        self._memories = records.memories()

    def run(self) -> list[Feedback]:
        event = self._event
        if event.moment is Moment.OTHER:
            return []
        tops = [self._checkout_of(path) for path in event.edited or [event.cwd]]
        if event.moment is Moment.END_OF_TURN:
            tops += [top for top in self._roots if self._memory(top).edited]
        return [self._review(top) for top in dict.fromkeys(tops) if self._roots[top].is_dir()]

    def _begin(self) -> Start:
        marks = {key_of(top): "".join(history.reflog(top)[:1]) for top in self._roots}
        start = Start(key_of(self._project), git.commit_of(self._project, "HEAD"), marks, None)
        if self._event.moment is Moment.OTHER:
            with suppress(UsageError):
                start.gate = open_scanner([self._project], **self._options).gate()
        self._records.begin(start)  # now, in case the agent cuts the first scan short
        return start

    def _checkout_of(self, path: Path) -> Path:
        """The innermost that holds a path: a worktree may lie inside the main checkout."""
        return max(filter(path.is_relative_to, self._roots), default=self._top)

    def _memory(self, top: Path) -> Memory:
        names = self._event.subagent, key_of(self._roots[top])
        found = (memory for memory in self._memories if (memory.subagent, memory.root) == names)
        return next(found, Memory(*names, key_of(top)))

    def _review(self, top: Path) -> Feedback:
        event, memory, root = self._event, self._memory(top), self._roots[top]
        edited = {at.relative_to(root).as_posix() for at in event.edited if at.is_relative_to(root)}
        memory.edited |= edited
        bases = self._bases(top, memory)
        self._records.remember(memory)  # now, for the agents that run beside this one
        is_as_at_start = (memory.root, bases) == (self._start.project, self._first_head())
        request = Request(
            bases=tuple(bases),
            earlier_gate=self._start.gate if is_as_at_start else None,
            flagged=frozenset(memory.flagged),
        )
        scanner = open_scanner([root], **self._options)
        result = without_secrets(_scan(scanner, request))
        report_trouble(result)
        if result.failures:  # half a comparison could make old findings look new
            raise UsageError("the scan is incomplete, so the agent was told nothing")
        memory.flagged.update(finding.location.path for finding in result.findings)
        others = [
            other
            for other in self._records.memories()
            if other.root == memory.root and other.subagent != memory.subagent
        ]
        is_in_worktree = self._checkout_of(event.cwd) != self._top
        display = display_in_folder(root, event.cwd if is_in_worktree else event.folders[0])
        review = Review(result, memory, others, display, "".join(bases[:1]))
        feedback = Feedback()
        if event.moment is Moment.SUBAGENT_START:
            found = {finding.fingerprint for finding in result.findings}
            memory.inherited = found.difference(memory.told)  # it may have been resumed
        elif event.moment is Moment.END_OF_TURN:
            feedback = review.at_end_of_turn()
        else:
            feedback = review.after_edit(edited)
        scanner.secrets.save()
        self._records.remember(memory)
        return feedback

    def _first_head(self) -> list[str]:
        return [self._start.head] if self._start.head else []

    def _bases(self, top: Path, memory: Memory) -> list[str]:
        """The commits that the agent only came by. The reflogs tell which it made itself."""
        log, marks = history.reflog(top), self._start.marks
        if not log:
            return self._first_head()
        made, rewritten = history.work_since(log, marks.get(memory.checkout, ""))
        memory.made |= made
        own = memory.made.union(*(other.made for other in self._memories))
        visited = {other.checkout for other in self._memories} - {memory.checkout}
        for other in self._roots:
            if (name := key_of(other)) in visited:
                own |= history.work_since(history.reflog(other), marks.get(name, ""))[0]
        return history.foundations(top, own, rewritten)


def _scan(scanner: Scanner, request: Request) -> ScanResult:
    """If the gate fails where the earlier one works, the change broke it, which is no way past."""
    try:
        return scanner.scan(request)
    except UsageError as error:
        if not (request.earlier_gate or request.bases):
            raise
        gate = request.earlier_gate or scanner.gate((request.bases or ("",))[0])
        result = scanner.scan(request, gate)
        rule = result.rule(LOOSENED_GATE)
        broken = Finding(
            rule=LOOSENED_GATE,
            level=rule.level if rule else Level.NOTE,
            message=f"The change breaks smellscan's settings or baseline: {error}",
            location=Location(".", 1, 1, 1, 1),
            help="mend that, or undo it",
            fingerprint=LOOSENED_GATE,
        )
        evasions = result.evasions.union([] if result.fail_on == "never" else [broken.fingerprint])
        return dataclasses.replace(result, findings=(broken, *result.findings), evasions=evasions)
