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
from smellscan.engine.sources.roots import find_root, top_of
from smellscan.report.display import display_in_folder
from smellscan.report.json import dump
from smellscan.report.masking import without_secrets


def run_hook(agent: str, options: dict[str, Any]) -> None:
    """Answer the event on standard input."""
    event = read_event(agent, sys.stdin.buffer.read())
    projects = {find_root([folder]): folder for folder in event.folders}
    parts = [
        part
        for project, folder in projects.items()
        for part in _Call(Records(agent, event.conversation, folder), event, project, options).run()
    ]
    feedback = Feedback(
        for_agent="".join(part.for_agent for part in parts),
        for_user="".join(part.for_user for part in parts),
    )
    if agent == "cursor":  # its reply has no field for the user, but its hook log shows this
        write_aside(feedback.for_user)
    write_report(dump(reply(agent, event, feedback)))


class _Call:
    """What an event means for one project, in whichever of its checkouts the agent works."""

    def __init__(
        self, records: Records, event: Event, project: Path, options: dict[str, Any]
    ) -> None:
        self._records, self._event, self._project, self._options = records, event, project, options
        top = top_of(project) or project
        self._roots = {at: at / project.relative_to(top) for at in (top, *history.checkouts(top))}
        self._start = records.start() or self._begin()
        self._memories = records.memories()

    def run(self) -> list[Feedback]:
        event = self._event
        roots = [self._root_of(path) for path in event.edited or [event.cwd]]
        if event.moment is Moment.END_OF_TURN:
            roots += [root for root in self._roots.values() if self._memory(root).edited]
        if event.moment is Moment.OTHER:
            return []
        return [self._review(root) for root in dict.fromkeys(roots) if root.is_dir()]

    def _begin(self) -> Start:
        marks = {key_of(root): "".join(history.reflog(root)[:1]) for root in self._roots.values()}
        start = Start(git.commit_of(self._project, "HEAD"), marks, None)
        if self._event.moment is Moment.OTHER:
            with suppress(UsageError):
                start.gate = open_scanner([self._project], **self._options).gate()
        self._records.begin(start)  # now, in case the agent cuts the first scan short
        return start

    def _root_of(self, path: Path) -> Path:
        """The project's folder in the checkout that holds a path. One may lie inside another."""
        tops = [top for top in self._roots if path.is_relative_to(top)]
        return self._roots[max(tops)] if tops else self._project

    def _memory(self, root: Path) -> Memory:
        names = self._event.subagent, key_of(root)
        found = (memory for memory in self._memories if (memory.subagent, memory.checkout) == names)
        return next(found, Memory(*names))

    def _review(self, root: Path) -> Feedback:
        event, memory = self._event, self._memory(root)
        edited = {at.relative_to(root).as_posix() for at in event.edited if at.is_relative_to(root)}
        memory.edited |= edited
        bases = self._bases(root, memory)
        self._records.remember(memory)  # now, for the agents that run beside this one
        is_as_at_start = root == self._project and bases == [*filter(None, [self._start.head])]
        request = Request(
            bases=tuple(bases), earlier_gate=self._start.gate if is_as_at_start else None
        )
        result = without_secrets(_scan(open_scanner([root], **self._options), request))
        report_trouble(result)
        if result.failures:  # half a comparison could make old findings look new
            raise UsageError("the scan is incomplete, so the agent was told nothing")
        others = [
            other
            for other in self._records.memories()
            if other.checkout == memory.checkout and other.subagent != memory.subagent
        ]
        is_in_worktree = self._root_of(event.cwd) != self._project
        display = display_in_folder(root, event.cwd if is_in_worktree else event.folders[0])
        review = Review(result, memory, others, display, "".join(bases[:1]))
        feedback = Feedback()
        if event.moment is Moment.SUBAGENT_START:
            memory.inherited = {finding.fingerprint for finding in result.findings}
        elif event.moment is Moment.END_OF_TURN:
            feedback = review.at_end_of_turn()
        else:
            feedback = review.after_edit(edited)
        self._records.remember(memory)
        return feedback

    def _bases(self, root: Path, memory: Memory) -> list[str]:
        """The commits that the agent only came by. The reflogs tell which it made itself."""
        log, marks = history.reflog(root), self._start.marks
        if not log:
            return [head] if (head := self._start.head) else []
        made, rewritten = history.work_since(log, marks.get(key_of(root), ""))
        memory.made |= made
        own = memory.made.union(*(other.made for other in self._memories))
        visited = {other.checkout for other in self._memories} - {memory.checkout}
        for other in self._roots.values():
            if (name := key_of(other)) in visited:
                own |= history.work_since(history.reflog(other), marks.get(name, ""))[0]
        return history.foundations(root, own, rewritten)


def _scan(scanner: Scanner, request: Request) -> ScanResult:
    """If the gate fails where the earlier one works, the change broke it, which is no way past."""
    try:
        return scanner.scan(request)
    except UsageError as error:
        if not (request.earlier_gate or request.bases):
            raise
        gate = request.earlier_gate or scanner.gate((request.bases or ("",))[0])
        result = scanner.scan(request, gate)
        broken = Finding(
            rule=LOOSENED_GATE,
            level=Level.NOTE,
            message=f"The change breaks smellscan's settings or baseline: {error}",
            location=Location(".", 1, 1, 1, 1),
            help="mend that, or undo it",
            fingerprint=LOOSENED_GATE,
        )
        evasions = result.evasions.union([] if result.fail_on == "never" else [broken.fingerprint])
        return dataclasses.replace(result, findings=(broken, *result.findings), evasions=evasions)
