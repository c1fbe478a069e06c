"""The real tools make environments, and smellscan must find the ones that they would use."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hosts import require
from support import SMELLSCAN, make_environment, run_smellscan, site_packages, write_project

from smellscan.environment.discovery import find_environment

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the tools are given a POSIX home")

PYTHON = os.path.realpath(sys.executable)
PROJECT = '[project]\nname = "My_App.Core"\nversion = "1"\nrequires-python = ">=3.11"\n'
TOOL_VARIABLES = ("POETRY_", "PDM_", "PIPENV_", "HATCH_", "PIXI_", "UV_", "XDG_", "WORKON_")
FINGERPRINT = """
import os, pathlib
from smellscan.environment.discovery import find_environment
from smellscan.environment.libraries import Libraries
found = find_environment(None, pathlib.Path(), os.environ)
print(found.interpreter, Libraries(found, None).fingerprint(), sep="\\n")
"""


class User:
    """Someone with an empty home folder, and one project."""

    def __init__(self, folder):
        self.home = write_project(folder / "home", {})
        self.root = write_project(folder / "my app (1)", {"pyproject.toml": PROJECT})
        self.environ = {k: v for k, v in os.environ.items() if not k.startswith(TOOL_VARIABLES)}
        path = os.pathsep.join([os.path.dirname(PYTHON), os.environ["PATH"]])
        self.set(HOME=self.home, PATH=path, UV_PYTHON=PYTHON, HATCH_PYTHON=PYTHON)
        self.set(UV_OFFLINE=1, UV_PYTHON_DOWNLOADS="never", PDM_CHECK_UPDATE="false")
        self.set(VIRTUALENV_NO_SEED=1, VIRTUALENV_NO_PERIODIC_UPDATE=1)

    def set(self, **variables):
        self.environ |= {name: str(value) for name, value in variables.items()}

    def run(self, tool, *arguments, cwd=None):
        command = [require(tool), *map(str, arguments)]
        done = subprocess.run(
            command, cwd=cwd or self.root, env=self.environ, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def found(self, folder=None, **variables):
        environ = self.environ | {name: str(value) for name, value in variables.items()}
        environment = find_environment(None, folder or self.root, environ)
        return None if environment.is_last_resort else environment.interpreter.parent.parent

    def other_project(self):
        files = {"pyproject.toml": PROJECT, "Pipfile": ""}
        return make_environment(write_project(self.home / "other", files) / ".venv").parent


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def poetry_environment(user):
    return Path(user.run("poetry", "run", "sh", "-c", 'echo "$VIRTUAL_ENV"'))


def test_poetry(user):
    assert user.found() is None
    made = poetry_environment(user)
    assert user.found() == made and user.home in made.parents

    other = user.other_project()
    assert user.found(other, VIRTUAL_ENV=made) == other / ".venv"
    assert user.found(VIRTUAL_ENV=other / ".venv") == made

    # Another Python was used too, and `envs.toml` says which is current.
    newer = made.with_name(made.name.partition("-py3")[0] + "-py3.99")
    make_environment(newer)
    assert user.found() == made
    (made.parent / "envs.toml").write_text(
        f'["{newer.name[:-7]}"]\nminor = "3.99"\npatch = "3.99.0"'
    )
    assert user.found() == poetry_environment(user) == newer


@pytest.mark.parametrize("source", ["variable", "project", "user"])
def test_poetry_moved_and_a_venv_left_over(user, source):
    settings = '[virtualenvs]\nin-project = false\npath = "{cache-dir}/moved"\n'
    files = {"poetry.lock": ""}
    if source == "variable":
        user.set(POETRY_VIRTUALENVS_PATH="~/moved", POETRY_VIRTUALENVS_IN_PROJECT="false")
    elif source == "project":
        files["poetry.toml"] = settings
    else:
        user.set(XDG_CONFIG_HOME=user.home / "settings")
        write_project(
            user.home, {"settings/pypoetry/config.toml": f'cache-dir = "~/c"\n{settings}'}
        )
    make_environment(write_project(user.root, files) / ".venv")
    made = poetry_environment(user)
    assert user.found() == made and made.parent.name == "moved"


def test_pdm(user):
    write_project(user.home, {".config/pdm/config.toml": '[venv]\nlocation = "~/moved"'})
    user.set(PDM_VENV_IN_PROJECT="false")
    user.run("pdm", "venv", "create", "--with", "venv", PYTHON)
    (made,) = (user.home / "moved").iterdir()
    assert user.found() == made

    make_environment(user.root / ".venv")
    assert user.found() == user.root / ".venv"
    user.run("pdm", "use", "--first", made / "bin/python")
    assert user.found() == made


def test_pipenv(user):
    write_project(user.root, {"Pipfile": "[packages]\n", "pyproject.toml": None})
    user.run("pipenv", "--python", PYTHON)
    made = Path(user.run("pipenv", "--venv"))
    assert user.found() == made and user.home in made.parents
    (made / ".project").rename(made / "aside")
    assert user.found() == made
    (made / "aside").rename(made / ".project")
    other = user.other_project()
    assert user.found(other, VIRTUAL_ENV=made) == other / ".venv"

    user.set(WORKON_HOME="~/moved")
    write_project(user.root, {".env": "PIPENV_CUSTOM_VENV_NAME=custom\n"})
    user.run("pipenv", "--python", PYTHON)
    (moved,) = (user.home / "moved").iterdir()
    assert user.found() == moved


@pytest.mark.parametrize(
    ("settings", "table", "name"),
    [
        ("", "", "default"),
        ('[dirs]\ndata = "~/data"', "[tool.hatch.envs.test]\n", "test"),
        ('[dirs.env]\nvirtual = "$HOME/.virtualenvs"', "", "default"),
        ('[dirs.env]\nvirtual = ".hatch"', "", "default"),
        ("", 'path = "../beside"\n', "default"),
    ],
)
def test_hatch(user, settings, table, name):
    project = f'{PROJECT}[tool.hatch.envs.default]\nskip-install = true\ninstaller = "uv"\n{table}'
    write_project(user.home, {".config/hatch/config.toml": settings})
    make_environment(write_project(user.root, {"pyproject.toml": project}) / ".venv")
    made = Path(user.run("hatch", "--env", name, "run", "printenv", "VIRTUAL_ENV"))
    assert user.found() == made != user.root / ".venv"
    if not settings + table:
        other = user.other_project()
        assert user.found(other, VIRTUAL_ENV=made) == other / ".venv"


@pytest.mark.parametrize("detached", ["false", "true", '"~/moved"'])
def test_pixi(user, detached):
    platforms = '["linux-64", "linux-aarch64", "osx-64", "osx-arm64"]'
    manifest = f'[workspace]\nname = "app"\nchannels = []\nplatforms = {platforms}'
    write_project(user.root, {"pixi.toml": manifest, "pyproject.toml": None})
    write_project(user.home, {".pixi/config.toml": f"detached-environments = {detached}"})
    made = Path(user.run("pixi", "run", "printenv", "CONDA_PREFIX"))
    # In place of a Python, which Pixi would have to download.
    write_project(made, {"bin/python": "", "lib/python3.12/os.py": ""})
    assert user.found() == made
    if detached != "false":
        (user.root / ".pixi/envs").unlink()  # as on Windows
        assert user.found() == made
    other = user.other_project()
    assert user.found(other, CONDA_PREFIX=made) == other / ".venv"


@pytest.mark.parametrize("setting", ["build/env", "{home}/env"])
def test_a_uv_workspace_with_its_environment_moved(user, setting):
    workspace = PROJECT + '[tool.uv.workspace]\nmembers = ["packages/*"]\n'
    member = PROJECT.replace("My_App.Core", "member")
    write_project(user.root, {"pyproject.toml": workspace, "packages/a/pyproject.toml": member})
    make_environment(user.root / ".venv")
    user.set(UV_PROJECT_ENVIRONMENT=setting.format(home=user.home))
    made = Path(user.run("uv", "run", "printenv", "VIRTUAL_ENV", cwd=user.root / "packages/a"))
    assert user.found() == user.found(user.root / "packages/a") == made != user.root / ".venv"
    assert user.found(write_project(user.root / "stranger", {"setup.py": ""})) is None


def wheel(folder, name, files):
    path, info = folder / f"{name}-1-py3-none-any.whl", f"{name}-1.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
        for file, text in files.items():
            archive.writestr(file, text)
    return path


@pytest.mark.parametrize(("layer", "lacking"), [("added", "old"), ("smellscan", "new")])
def test_the_overlay_of_uv_run_with(user, layer, lacking):
    """What is added hides the project's packages, unless it is only there for smellscan."""
    source = "import both, linked, extra\nboth.old\nboth.new\nlinked.nope\nextra.nope\n"
    write_project(user.root, {"main.py": source})
    linked = write_project(user.home / "linked", {"linked.py": ""})
    user.run("uv", "sync")
    write_project(site_packages(user.root / ".venv"), {"both.py": "old = 1", "a.pth": str(linked)})
    files = {"both.py": "new = 1", "extra.py": "", f"{layer}/__init__.py": ""}
    overlaid = ["uv", "run", "--with", wheel(user.home, "layer", files)]
    options = ["--select", "unknown-member", "--format", "json", "--fail-on", "never"]
    findings = json.loads(user.run(*overlaid, SMELLSCAN, "check", *options))["findings"]
    assert len(findings) == 3 and f"`both.{lacking}`" in findings[0]["message"]

    # Each run has an overlay of its own, which must not void the cached results.
    (first, key), (second, same) = (
        user.run(*overlaid, sys.executable, "-c", FINGERPRINT).split("\n") for _ in range(2)
    )
    assert first != second and key == same


def test_the_environment_of_uvx_is_not_the_projects(user):
    tool = wheel(user.home, "tool", {"tool.py": ""})
    path = user.run("uvx", "--from", tool, "printenv", "PATH")
    done = run_smellscan(cwd=write_project(user.root, {"a.py": ""}), env={"PATH": path})
    assert "Python 3" in done.stdout + done.stderr
    assert str(user.home) in path and str(user.home) not in done.stdout + done.stderr
