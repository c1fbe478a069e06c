"""The errors that type checkers report. They are remembered, since only smellscan changes."""

import subprocess
import tempfile
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import click
import msgspec

from bench.corpus import TOOLS, Corpus, Project


class Error(NamedTuple):
    """One error of a type checker."""

    path: str
    line: int
    rule: str
    message: str


def remembered(
    corpus: Corpus, tool: str, code: object, environment: Path, check: Callable[[], list[Error]]
) -> list[Error]:
    """What `check` gave for this version of the tool, this code and these packages."""
    packages = sorted(map(str, environment.glob("lib/python*/site-packages/*.dist-info")))
    key = sha256(msgspec.json.encode([code, str(environment), packages])).hexdigest()
    file = corpus.folder / "results" / f"{tool}-{TOOLS[tool]}" / f"{key}.json"
    if not file.exists():
        content = msgspec.json.encode(check())
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as unfinished:
            unfinished.write(content)
        Path(unfinished.name).replace(file)
    return msgspec.json.decode(file.read_bytes(), type=list[Error])


def ty_errors(corpus: Corpus, project: Project, paths: Sequence[str] = ()) -> list[Error]:
    """ty's errors in some files or in all, with its default settings and not the project's."""
    options = ["--python", str(project.environment), "--output-format", "gitlab"]
    with tempfile.NamedTemporaryFile(suffix=".toml") as defaults:
        arguments = ["check", *options, "--config-file", defaults.name, "--", *paths]
        issues = msgspec.json.decode(_run(corpus.tool("ty"), arguments, project) or "[]")
    return sorted(
        Error(
            issue["location"]["path"],
            issue["location"]["positions"]["begin"]["line"],
            issue["check_name"],
            issue["description"],
        )
        for issue in issues
        if issue["severity"] not in ("info", "minor")
    )


def pyright_errors(corpus: Corpus, project: Project) -> list[Error]:
    """pyright's errors."""
    arguments = ["--pythonpath", str(project.environment / "bin" / "python"), "--outputjson"]
    output = _run(corpus.tool("pyright"), arguments, project)
    return sorted(
        Error(
            Path(diagnostic["file"]).relative_to(project.folder).as_posix(),
            diagnostic["range"]["start"]["line"] + 1,
            diagnostic.get("rule", ""),
            diagnostic["message"],
        )
        for diagnostic in msgspec.json.decode(output[output.index("{") :])["generalDiagnostics"]
        if diagnostic["severity"] == "error"
    )


def _run(program: Path, arguments: Sequence[str], project: Project) -> str:
    command = [str(program), *arguments]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, encoding="utf-8")
    if done.returncode not in (0, 1) or (done.returncode and not done.stdout):
        cause = (done.stderr or done.stdout).strip()[-500:]
        raise click.ClickException(f"{project.folder}: {program.name} failed: {cause}")
    return done.stdout
