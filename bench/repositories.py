"""Real repositories, each in its own environment. They are checked out and read, never run."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click
import msgspec

from bench.corpus import Corpus, Project
from bench.field_tables import Revision

_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|ico|mp[34]|wav|pdf|woff2?|ttf|zip|gz|map|po)$")
_REGULAR_FILE = "100"  # how its mode starts; links and submodules are left out


@dataclass(frozen=True)
class Field:
    """The repositories that the tables name."""

    corpus: Corpus
    tables: Path
    clones: Path

    def require(self, repos: Iterable[str]) -> None:
        """Fail before any work is done if a clone is missing."""
        commands = [
            f"  git clone --bare https://github.com/{repo} {self._clone(repo)}"
            for repo in sorted(set(repos))
            if not self._clone(repo).is_dir()
        ]
        if commands:
            raise click.ClickException("\n".join(["clones are missing; make them with", *commands]))

    def environment(self, repo: str) -> Path:
        """The repository's pinned wheels, or the default ones if it has no pins."""
        pins = self.tables / "envs" / f"{_folder_name(repo)}.txt"
        return self.corpus.pinned(pins if pins.exists() else pins.with_name("default.txt"))

    @contextmanager
    def checkout(self, revision: Revision) -> Iterator[Project]:
        """A repository has one folder, moved from commit to commit so that a scan's cache helps."""
        environment = self.environment(revision.repo)
        clone = self._clone(revision.repo)
        wanted = _blobs(clone, revision)
        home = self.corpus.folder / "field" / _folder_name(revision.repo)
        home.mkdir(parents=True, exist_ok=True)
        with (home / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # another run may be scanning another commit
            _update(home / "code", home / "blobs.json", clone, wanted)
            yield Project(home / "code", environment)

    def _clone(self, repo: str) -> Path:
        return self.clones / _folder_name(repo) / "repo"


def _folder_name(repo: str) -> str:
    return repo.replace("/", "+")


def _git(clone: Path, *arguments: str) -> list[str]:
    directory = clone / ".git" if (clone / ".git").exists() else clone
    return ["git", "--git-dir", str(directory), *arguments]


def _blobs(clone: Path, revision: Revision) -> dict[str, str]:
    """The blob of each file. `git checkout` would make links, and run the clone's filters."""
    listing = ["ls-tree", "-rz", "--full-tree", revision.commit, "--", *revision.folders.split(",")]
    done = subprocess.run(_git(clone, *listing), capture_output=True, check=False)
    if done.returncode or not done.stdout:
        cause = done.stderr.decode(errors="replace").strip() or f"no files in {revision.folders}"
        raise click.ClickException(f"{clone}: cannot read commit {revision.commit}: {cause}")
    blobs = {}
    for entry in done.stdout.decode(errors="replace").split("\0")[:-1]:
        mode, _, blob, path = re.split("[ \t]", entry, maxsplit=3)
        is_inside = not {"", "..", ".git"} & set(path.split("/"))
        if mode.startswith(_REGULAR_FILE) and is_inside and not _MEDIA.search(path):
            blobs[path] = blob
    return blobs


def _update(folder: Path, record: Path, clone: Path, wanted: Mapping[str, str]) -> None:
    """Rewrite the files that differ. The record is absent meanwhile, in case this is cut short."""
    present: dict[str, str] = {}
    if record.exists():
        present = msgspec.json.decode(record.read_bytes(), type=dict[str, str])
        record.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
    for path, _ in present.items() - wanted.items():
        (folder / path).unlink(missing_ok=True)
    for parent, _, _ in os.walk(folder, topdown=False):
        if not os.listdir(parent):  # an empty folder would still be importable
            os.rmdir(parent)
    folder.mkdir(exist_ok=True)
    for path, content in _contents(clone, wanted.items() - present.items()):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    record.write_bytes(msgspec.json.encode(wanted))


def _contents(clone: Path, blobs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
    """Each file that the clone has. One made with a size limit lacks its largest."""
    pipe = subprocess.PIPE
    with subprocess.Popen(_git(clone, "cat-file", "--batch"), stdin=pipe, stdout=pipe) as git:
        assert git.stdin and git.stdout
        for path, blob in blobs:
            git.stdin.write(f"{blob}\n".encode())
            git.stdin.flush()
            size = git.stdout.readline().split()[-1]
            if size != b"missing":
                yield path, git.stdout.read(int(size) + 1)[:-1]
            elif path.endswith((".py", ".pyi")):
                raise click.ClickException(f"{clone} lacks the content of {path}")
