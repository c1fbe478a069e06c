"""One call of a hook, from the event to the reply."""

import os
import sys
from pathlib import Path
from typing import Any

from smellscan.cli.check import report_trouble
from smellscan.cli.hooks.feedback import Review
from smellscan.cli.hooks.memory import memory_file, recall, remember
from smellscan.cli.hooks.protocols import Event, Feedback, Moment, read_event, reply
from smellscan.cli.options import open_scanner
from smellscan.cli.streams import write_aside, write_report
from smellscan.core.errors import UsageError
from smellscan.engine.request import Request
from smellscan.engine.sources.roots import find_root
from smellscan.report.display import display_in_folder
from smellscan.report.json import dump
from smellscan.report.masking import without_secrets


def run_hook(agent: str, options: dict[str, Any]) -> None:
    """Answer the event on standard input."""
    event = read_event(agent, sys.stdin.buffer.read())
    roots = dict.fromkeys(find_root([folder]) for folder in event.folders)
    parts = [_review(agent, event, root, options) for root in roots]
    feedback = Feedback(
        for_agent="".join(part.for_agent for part in parts),
        for_user="".join(part.for_user for part in parts),
    )
    if agent == "cursor":  # its reply has no field for the user, but its hook log shows this
        write_aside(feedback.for_user)
    write_report(dump(reply(agent, event, feedback)))


def _review(agent: str, event: Event, root: Path, options: dict[str, Any]) -> Feedback:
    file = memory_file(agent, event.conversation, root)
    memory = recall(file, root)
    if event.moment is Moment.OTHER:
        return Feedback()
    scanner = open_scanner([root], **options)
    result = without_secrets(scanner.scan(Request(diff=memory.base, may_be_empty=True)))
    report_trouble(result)
    if result.failures:  # half a comparison could make old findings look new
        raise UsageError("the scan is incomplete, so the agent was told nothing")
    display = display_in_folder(root, event.folders[0])
    review = Review(result, scanner.settings.fail_on, memory, display)
    if event.moment is Moment.END_OF_TURN:
        feedback = review.at_end_of_turn()
    else:
        edited = event.edited and Path(os.path.relpath(event.edited.resolve(), root))
        feedback = review.after_edit(edited.as_posix() if edited else None)
    remember(file, memory)
    return feedback
