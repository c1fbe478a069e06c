"""What a hook remembers between the calls of one conversation."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from smellscan.core.atomic import write_atomically
from smellscan.core.errors import UsageError
from smellscan.engine.cache.entries import cache_folder, key_of
from smellscan.engine.request import Gate

T = TypeVar("T")

_KEPT_SECONDS = 30 * 24 * 60 * 60


class Start(msgspec.Struct):
    """How a repository stood at the conversation's first call. Folders go by their `key_of`."""

    project: str
    head: str | None
    marks: dict[str, str]  # the latest entry in each checkout's reflog
    gate: Gate | None  # with the user's uncommitted edits; None if the agent may have made some


class Memory(msgspec.Struct):
    """One agent or subagent in one checkout. Findings go by their fingerprints."""

    subagent: str
    root: str  # of the project
    checkout: str
    edited: set[str] = set()  # paths in the project
    flagged: set[str] = set()  # those that have drawn findings
    made: set[str] = set()  # commits, which outlive a worktree and its reflog
    inherited: set[str] = set()  # there before the subagent was
    told: list[str] = []
    attempts: dict[str, int] = {}  # how often each has sent the agent back
    abandoned: list[str] = []
    blocks_in_a_row: int = 0


class Records:
    """The files of one conversation in one repository. Subagents run at once, so share none."""

    def __init__(self, agent: str, conversation: str, repository: Path) -> None:
        self._folder = cache_folder() / "hooks"
        self._name = key_of(agent, conversation, repository)

    def start(self) -> Start | None:
        """None before the first call."""
        return _load(self._folder / f"{self._name}.start", Start)

    def begin(self, start: Start) -> None:
        """Save the start, and forget old conversations."""
        with suppress(OSError):
            for file in self._folder.iterdir():
                if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    file.unlink()
        _save(self._folder / f"{self._name}.start", start)

    def memories(self) -> list[Memory]:
        """Those of all its agents."""
        files = sorted(self._folder.glob(f"{self._name}-*.json"))
        return [memory for file in files if (memory := _load(file, Memory))]

    def remember(self, memory: Memory) -> None:
        """Save one agent's memory."""
        _save(self._folder / f"{self._name}-{key_of(memory.subagent, memory.root)}.json", memory)


def _load(file: Path, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=shape)
    except (OSError, ValueError):
        return None


def _save(file: Path, record: object) -> None:
    """It must fail aloud: a hook that cannot count would block for ever."""
    try:
        write_atomically(file, msgspec.json.encode(record, order="deterministic"))
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None
