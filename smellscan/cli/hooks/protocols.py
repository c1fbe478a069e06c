"""What each coding agent sends to a hook, and what it expects back."""

import os
import sys
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from smellscan.core.errors import UsageError
from smellscan.core.patterns import regex


class Moment(Enum):
    """When in the agent's loop a hook was called."""

    AFTER_EDIT = auto()
    END_OF_TURN = auto()
    SUBAGENT_START = auto()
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
    subagent: str  # empty for the main agent
    folders: tuple[Path, ...]  # of the projects that the conversation is about
    cwd: Path
    edited: tuple[Path, ...]


class _Payload(msgspec.Struct):
    """The fields that any agent sends and that matter here."""

    hook_event_name: str
    session_id: str | None = None
    conversation_id: str | None = None
    agent_id: str | None = None
    cwd: str | None = None
    workspace_roots: list[str] | None = None
    tool_input: Any = None
    status: str | None = None


_CLAUDE_MOMENTS = {
    "PostToolUse": Moment.AFTER_EDIT,
    "Stop": Moment.END_OF_TURN,
    "SubagentStart": Moment.SUBAGENT_START,
    "SubagentStop": Moment.END_OF_TURN,
}
_MOMENTS = {
    "claude": _CLAUDE_MOMENTS,
    "codex": _CLAUDE_MOMENTS,
    "gemini": {"AfterTool": Moment.AFTER_EDIT, "AfterAgent": Moment.END_OF_TURN},
    "cursor": {"postToolUse": Moment.AFTER_EDIT, "stop": Moment.END_OF_TURN},
}
# These stay put, while `cwd` follows the agent's shell wherever it goes.
_PROJECT_VARIABLES = {"claude": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}
_PATCHED = regex(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)")  # by Codex
_SLASH_BEFORE_DRIVE = regex(r"^/(?=[A-Za-z]:)")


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
    cwd = Path(native_path(payload.cwd or folders[0]))
    tool = payload.tool_input if isinstance(payload.tool_input, dict) else {}
    edited = [tool.get("file_path"), *_PATCHED.findall(str(tool.get("command")))]
    return Event(
        name=payload.hook_event_name,
        moment=moment,
        conversation=payload.conversation_id or payload.session_id or "",
        subagent=payload.agent_id or "",
        folders=tuple(Path(native_path(folder)) for folder in folders),
        cwd=cwd.resolve(),
        edited=tuple((cwd / native_path(at)).resolve() for at in edited if isinstance(at, str)),
    )


def native_path(path: str, platform: str = sys.platform) -> str:
    """On Windows, Cursor sends the path of a URI: `/c:/work`."""
    return _SLASH_BEFORE_DRIVE.sub("", path) if platform == "win32" else path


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
