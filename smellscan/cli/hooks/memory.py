"""What a hook remembers between the calls of one conversation."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from smellscan.core.atomic import write_atomically
from smellscan.core.errors import UsageError
from smellscan.engine.cache.entries import cache_folder, key_of
from smellscan.engine.sources.git import head_commit

_KEPT_SECONDS = 30 * 24 * 60 * 60


class Memory(msgspec.Struct):
    """One conversation about one project. Findings go by their fingerprints."""

    base: str | None  # HEAD at the first call
    told: list[str] = []
    attempts: dict[str, int] = {}  # how often each has sent the agent back
    abandoned: list[str] = []
    blocks_in_a_row: int = 0


def memory_file(agent: str, conversation: str, root: Path) -> Path:
    """Where a conversation is remembered."""
    return cache_folder() / "hooks" / f"{key_of(agent, conversation, str(root))}.json"


def recall(file: Path, root: Path) -> Memory:
    """The conversation so far, or a new one that starts at the project's HEAD."""
    try:
        return msgspec.json.decode(file.read_bytes(), type=Memory)
    except (OSError, ValueError):
        _forget_old_conversations(file.parent)
    memory = Memory(base=head_commit(root))
    remember(file, memory)  # now, in case the agent cuts the first scan short
    return memory


def remember(file: Path, memory: Memory) -> None:
    """Save a conversation, or fail: a hook that cannot count would block for ever."""
    try:
        write_atomically(file, msgspec.json.encode(memory))
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None


def _forget_old_conversations(folder: Path) -> None:
    with suppress(OSError):
        for file in folder.iterdir():
            if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                file.unlink()
