"""The releases that smellscan is measured on. They are unpacked and read, never run."""

import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from pathlib import Path

from bench.archives import unpack_archive

CHECKOUT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Release:
    """One release on PyPI."""

    name: str
    version: str
    is_mature: bool  # else half or more of its commits carry a coding agent's trailer


RELEASES = {
    release.name: release
    for release in (
        Release("gitflow-analytics", "4.0.0", is_mature=False),
        Release("mcp-memory-service", "10.59.0", is_mature=False),
        Release("skill-seekers", "3.10.0", is_mature=False),
        Release("aws-inventory-manager", "0.4.0", is_mature=False),
        Release("notebooklm-py", "0.3.2", is_mature=False),
        Release("flask", "3.1.3", is_mature=True),
        Release("requests", "2.34.2", is_mature=True),
        Release("httpx", "0.29.0", is_mature=True),
        Release("rich", "15.0.0", is_mature=True),
        Release("click", "8.5.1", is_mature=True),
        Release("django", "5.2.20", is_mature=True),
        Release("sqlalchemy", "2.1.10", is_mature=True),
        Release("sphinx", "5.3.0", is_mature=True),
        Release("certbot", "1.32.0", is_mature=True),
    )
}


@dataclass(frozen=True)
class Project:
    """Code to scan, and the environment to check it against."""

    folder: Path
    environment: Path


@dataclass(frozen=True)
class Corpus:
    """A folder with `src/NAME` and `sdist/NAME` for each release, and `envs/NAME` if mature."""

    folder: Path
    libraries: Path  # the environment that the agent-written releases share

    def project(self, release: Release) -> Project:
        """A release, fetched if it is not there yet."""
        source = self.folder / "src" / release.name
        if not source.is_dir():
            _unpack(release, source)
        if not release.is_mature:
            return Project(source, self.libraries)
        requirements = ["--requirement", str(source / "requirements.txt")]
        return Project(source, self.environment(release.name, requirements))

    def project_with_tests(self, release: Release) -> Project:
        """A release's source archive, fetched if it is not there yet. Wheels hold no tests."""
        source = self.folder / "sdist" / release.name
        if not source.is_dir():
            unpack_archive(release.name, release.version, source)
        return Project(source, self.project(release).environment)

    def environment(self, name: str, requirements: Sequence[str]) -> Path:
        """An environment of the corpus, made if it is not there yet."""
        folder = self.folder / "envs" / name
        unfinished = folder / "unfinished"
        if not folder.is_dir() or unfinished.exists():
            print(f"installing into {folder}", file=sys.stderr)
            folder.mkdir(parents=True, exist_ok=True)
            unfinished.touch()
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            _pip("--python", str(folder / "bin" / "python"), "install", *requirements)
            unfinished.unlink()
        return folder


def _unpack(release: Release, target: Path) -> None:
    print(f"fetching {release.name} {release.version}", file=sys.stderr)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        pin = f"{release.name}=={release.version}"
        _pip("download", "--no-deps", "--only-binary", ":all:", "--dest", scratch, pin)
        code = Path(scratch, "code")
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(code)
        metadata = next(code.glob("*.dist-info/METADATA")).read_bytes()
        requirements = BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", [])
        (code / "requirements.txt").write_text("".join(f"{line}\n" for line in requirements))
        (code / "setup.cfg").touch()  # makes it a project of its own, whatever folder it is in
        code.rename(target)


def _pip(*arguments: str) -> None:
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, *arguments], stdout=sys.stderr, check=True)
