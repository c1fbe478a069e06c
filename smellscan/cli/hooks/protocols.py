"""What each coding agent sends to a hook, and what it expects back."""

import os
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from smellscan.core.errors import UsageError


class Moment(Enum):
    """When in the agent's loop a hook was called."""

    AFTER_EDIT = auto()
    END_OF_TURN = auto()
    OTHER = auto()  # only marks where the conversation began


class Feedback(NamedTuple):
    """What to say. At the end of a turn, words for the agent send it back to work."""

    for_agent: str = ""
    for_user: str = ""


class Event(NamedTuple):
    """One call of the hook."""

    name: str
    moment: Moment
    conversation: str
    folders: tuple[Path, ...]
    edited: Path | None


class _Payload(msgspec.Struct):
    """The fields that any agent sends and that matter here."""

    hook_event_name: str
    session_id: str | None = None
    conversation_id: str | None = None
    cwd: str | None = None
    workspace_roots: list[str] | None = None
    tool_input: Any = None
    status: str | None = None


_CLAUDE_MOMENTS = {"PostToolUse": Moment.AFTER_EDIT, "Stop": Moment.END_OF_TURN}
_MOMENTS = {
    "claude": _CLAUDE_MOMENTS,
    "codex": _CLAUDE_MOMENTS,
    "gemini": {"AfterTool": Moment.AFTER_EDIT, "AfterAgent": Moment.END_OF_TURN},
    "cursor": {"postToolUse": Moment.AFTER_EDIT, "stop": Moment.END_OF_TURN},
}
# These stay put, while `cwd` follows the agent's shell wherever it goes.
_PROJECT_VARIABLES = {"claude": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}


def read_event(agent: str, data: bytes) -> Event:
    """The event that `agent` wrote to standard input."""
    try:
        payload = msgspec.json.decode(data.decode("utf-8-sig", "replace"), type=_Payload)
    except msgspec.DecodeError as error:
        raise UsageError(f"expected a hook event on standard input: {error}") from None
    moment = _MOMENTS[agent].get(payload.hook_event_name, Moment.OTHER)
    if moment is Moment.END_OF_TURN and payload.status not in (None, "completed"):
        moment = Moment.OTHER  # the user stopped the turn, or it failed
    project = os.environ.get(_PROJECT_VARIABLES.get(agent, ""))
    folders = payload.workspace_roots or [project or payload.cwd or "."]
    edited = payload.tool_input.get("file_path") if isinstance(payload.tool_input, dict) else None
    return Event(
        name=payload.hook_event_name,
        moment=moment,
        conversation=payload.conversation_id or payload.session_id or "",
        folders=tuple(map(Path, folders)),
        edited=Path(payload.cwd or folders[0], edited) if isinstance(edited, str) else None,
    )


def reply(agent: str, event: Event, feedback: Feedback) -> dict[str, object]:
    """The JSON for standard output. It holds no key that the agent's schema lacks."""
    text, at_end = feedback.for_agent, event.moment is Moment.END_OF_TURN
    if agent == "cursor":
        return {"followup_message" if at_end else "additional_context": text} if text else {}
    answer: dict[str, object] = {"systemMessage": feedback.for_user} if feedback.for_user else {}
    if text and at_end:
        answer |= {"decision": "deny" if agent == "gemini" else "block", "reason": text}
    elif text:
        answer["hookSpecificOutput"] = {"hookEventName": event.name, "additionalContext": text}
    return answer
