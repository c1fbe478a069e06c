"""The releases, environments and tools that are kept. Releases are read, never run."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from hashlib import sha256
from pathlib import Path

import click

CHECKOUT = Path(__file__).resolve().parent.parent
TOOLS = {
    "ty": "1.5.0",
    "pyrefly": "1.4.1",
    "pyscn": "1.33.0",
    "pyright": "1.1.414",
    "pylint": "4.2.1",
    "uv": "0.14.0",
}
_WHEELS_ONLY = ("--only-binary", ":all:")  # building a package would run its code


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
    """A folder with `src/NAME` for each release, and `envs/NAME` for each environment."""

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
        return Project(source, self._installed(release.name, requirements))

    def tool(self, name: str) -> Path:
        """The command of one of the `TOOLS`, installed if it is not there yet."""
        return self._installed(f"{name}-{TOOLS[name]}", [f"{name}=={TOOLS[name]}"]) / "bin" / name

    def pinned(self, pins: Path) -> Path:
        """An environment with just the wheels in `pins`, for the Python on its first line."""
        if not pins.is_file():
            raise click.ClickException(f"{pins}: no such file")
        content = pins.read_bytes()
        header = re.match(rb"# Python (3\.\d+)", content)
        if header is None:
            raise click.ClickException(f"{pins}:1: expected a line such as `# Python 3.12`")
        version = header[1].decode()

        def build(folder: Path) -> None:
            python = shutil.which(f"python{version}")
            create = [str(python), "-I", "-m", "venv", "--without-pip", str(folder)]
            variables = os.environ | {"PYENV_VERSION": version}
            if not python or subprocess.run(create, env=variables, check=False).returncode:
                raise click.ClickException(f"{pins} needs a working `python{version}` on PATH")
            install = ["pip", "install", "--quiet", "--no-deps", *_WHEELS_ONLY, "-r", str(pins)]
            command = [str(self.tool("uv")), *install, "--python", str(folder)]
            subprocess.run(command, stdout=sys.stderr, check=True)

        return self._environment(f"{pins.stem}-{sha256(content).hexdigest()[:8]}", build)

    def _installed(self, name: str, requirements: Sequence[str]) -> Path:
        def build(folder: Path) -> None:
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            python = str(folder / "bin" / "python")
            _pip("--python", python, "install", *_WHEELS_ONLY, *requirements)

        return self._environment(name, build)

    def _environment(self, name: str, build: Callable[[Path], None]) -> Path:
        folder = self.folder / "envs" / name
        folder.parent.mkdir(parents=True, exist_ok=True)
        unfinished = folder / "unfinished"
        with folder.with_name(f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir() or unfinished.exists():
                print(f"installing into {folder}", file=sys.stderr)
                folder.mkdir(exist_ok=True)
                unfinished.touch()
                build(folder)
                unfinished.unlink()
        return folder


def _unpack(release: Release, target: Path) -> None:
    print(f"fetching {release.name} {release.version}", file=sys.stderr)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        pin = f"{release.name}=={release.version}"
        _pip("download", "--no-deps", *_WHEELS_ONLY, "--dest", scratch, pin)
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
