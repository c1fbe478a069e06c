"""Choosing an environment, and reading its layout."""

import os
import subprocess
import sys
from base64 import urlsafe_b64encode
from hashlib import md5, sha256
from pathlib import Path

import pytest
from support import make_environment, site_packages, write_project

from smellscan.core.errors import UsageError
from smellscan.environment.discovery import find_environment

posix_only = pytest.mark.skipif(os.name == "nt", reason="uses symbolic links")


def installation(prefix):
    library = "lib/python3.12"
    files = [f"{library}/os.py", f"{library}/site-packages/own.py", "bin/python3.12"]
    return write_project(prefix, dict.fromkeys([*files, "bin/python"], ""))


def virtual(prefix, config="version = 3.12.1"):
    files = {"pyvenv.cfg": config, "lib/python3.12/site-packages/a.py": "", "bin/python": ""}
    return write_project(prefix, files)


def chosen(root, **environ):
    environment = find_environment(None, root, {key: str(one) for key, one in environ.items()})
    return environment.interpreter.parent.parent, environment.is_last_resort


def test_a_real_environment_has_the_path_that_its_interpreter_reports(tmp_path):
    extra = write_project(tmp_path / "extra", {"a.py": ""})
    venv = make_environment(tmp_path / "venv", {"extra.pth": f"# note\n{extra}\nmissing\n"})
    environment = find_environment(str(venv), tmp_path, {})
    command = [environment.interpreter, "-I", "-c", "import sys; print(*sys.path, sep='\\n')"]
    real = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    found = {path.resolve() for path in environment.stdlib + environment.search_paths}
    assert found == {Path(path).resolve() for path in real if os.path.isdir(path)} - {
        Path(sys.base_prefix).resolve(),
        venv.resolve(),
    }
    assert environment.label == "Python {}.{} in venv".format(*sys.version_info)
    assert find_environment(str(environment.interpreter), tmp_path, {}) == environment


def test_the_order_of_the_search(tmp_path):
    root = write_project(tmp_path / "project", {})
    active, conda = virtual(tmp_path / "active"), installation(tmp_path / "conda")
    path = installation(tmp_path / "system") / "bin"

    assert chosen(root, PATH=path) == (tmp_path / "system", True)
    assert chosen(virtual(root / "venv").parent, PATH=path) == (root / "venv", False)
    assert chosen(virtual(root / ".venv").parent) == (root / ".venv", False)
    assert chosen(root, CONDA_PREFIX=conda, CONDA_DEFAULT_ENV="base") == (root / ".venv", False)
    assert chosen(root, CONDA_PREFIX=conda, CONDA_DEFAULT_ENV="work") == (conda, False)
    assert chosen(root, CONDA_PREFIX=conda, VIRTUAL_ENV=active) == (active, False)
    assert chosen(root, VIRTUAL_ENV=tmp_path / "deleted") == (root / ".venv", False)


def test_a_workspace_member_uses_the_environment_at_the_top_of_its_repository(tmp_path):
    write_project(tmp_path, {"repository/.git/HEAD": "", "repository/packages/a/x.py": ""})
    virtual(tmp_path / ".venv")
    assert chosen(tmp_path / "repository/packages/a")[1]
    top = virtual(tmp_path / "repository/.venv")
    assert chosen(tmp_path / "repository/packages/a") == (top, False)


def test_pre_commit_hides_the_active_environment_behind_its_own(tmp_path, monkeypatch):
    hook, active = virtual(tmp_path / "hook"), virtual(tmp_path / "active")
    system = installation(tmp_path / "system")
    monkeypatch.setattr(sys, "prefix", str(hook))

    def under_hook(*prefixes):
        path = os.pathsep.join(str(prefix / "bin") for prefix in prefixes)
        return chosen(tmp_path, PRE_COMMIT=1, VIRTUAL_ENV=hook, PATH=path)

    assert under_hook(hook, active, system) == (active, False)
    assert under_hook(hook, system) == (system, True)
    assert chosen(tmp_path, VIRTUAL_ENV=hook) == (hook, False)


def test_pyenv_shims_follow_the_version_file(tmp_path):
    pyenv = write_project(tmp_path / "pyenv", {"shims/python": "#!/bin/sh", "version": "3.12.9"})
    old, new = (installation(pyenv / "versions" / name) for name in ("3.12.9", "3.12.10"))
    root = write_project(tmp_path / "project", {})

    assert chosen(root, PATH=pyenv / "shims")[0] == old
    write_project(root, {".python-version": "3.12\n"})
    assert chosen(root, PATH=pyenv / "shims")[0] == new
    assert chosen(root, PATH=pyenv / "shims", PYENV_VERSION="3.12.9")[0] == old


def test_uv_with_system_and_user_packages(tmp_path):
    base = installation(tmp_path / "base")
    write_project(tmp_path, {"home/.local/lib/python3.12/site-packages/a.py": ""})
    config = f"home = {base / 'bin'}\nversion_info = 3.12.4\ninclude-system-site-packages = "
    environ = {"HOME": str(tmp_path / "home")}

    def sites(setting):
        venv = virtual(tmp_path / "venv", config + setting)
        paths = find_environment(str(venv), tmp_path, environ).search_paths
        return [path.relative_to(tmp_path).parts[0] for path in paths]

    assert sites("false") == ["venv"]
    assert sites("true") == ["venv", "home", "base"]


@posix_only
def test_debian_and_conda_layouts(tmp_path):
    sites = ["local/lib/python3.12/dist-packages", "lib/python3/dist-packages"]
    debian = write_project(installation(tmp_path / "usr"), {f"{one}/a.py": "" for one in sites})
    found = find_environment(str(debian / "bin/python3.12"), tmp_path, {})
    assert found.search_paths == tuple(debian / one for one in sites)

    conda = installation(tmp_path / "conda")
    (conda / "lib/python3.1").symlink_to("python3.12")
    assert find_environment(str(conda), tmp_path, {}).version == (3, 12)


def test_the_windows_layout(tmp_path):
    files = ["Lib/os.py", "DLLs/_ssl.pyd", "python313.dll", "python3.dll", "python.exe"]
    base = write_project(tmp_path / "Python", dict.fromkeys(files, ""))
    files = {"Lib/site-packages/a.py": "", "Scripts/python.exe": ""}
    venv = write_project(tmp_path / "venv", {"pyvenv.cfg": f"home = {base}\r\n", **files})

    environment = find_environment(str(venv / "Scripts/python.exe"), tmp_path, {})
    assert (environment.version, environment.platform) == ((3, 13), "win32")
    assert environment.stdlib == (base / "Lib", base / "DLLs")
    assert environment.search_paths == (venv / "Lib/site-packages",)
    assert find_environment(str(base / "python.exe"), tmp_path, {}).version == (3, 13)


@pytest.mark.parametrize(
    ("given", "cause"),
    [("nowhere/python", "no such"), ("python9", "no such"), ("src", "holds no"), ("a.sh", "not a")],
)
def test_a_bad_choice_names_its_cause(tmp_path, given, cause):
    write_project(tmp_path, {"src/a.py": "", "a.sh": ""})
    with pytest.raises(UsageError, match=f"^--python {given}: .*{cause}.*$"):
        find_environment(given, tmp_path, {})


@posix_only
def test_neither_the_interpreter_nor_a_path_file_is_run(tmp_path):
    mark = tmp_path / "ran"
    venv = make_environment(tmp_path / ".venv", {"a.pth": f"import os; os.mkdir({str(mark)!r})"})
    (venv / "bin/python").unlink()
    (venv / "bin/python").write_text(f"#!/bin/sh\ntouch '{mark}'\n")
    (venv / "bin/python").chmod(0o755)
    os.mkfifo(site_packages(venv) / "pipe.pth")

    assert find_environment(None, tmp_path, {}).search_paths == (site_packages(venv),)
    assert not mark.exists()


def test_an_active_environment_gives_way_only_if_it_is_another_projects(tmp_path):
    files = [".git/HEAD", "pyproject.toml", *(f"{name}/pyproject.toml" for name in "abc")]
    top = write_project(tmp_path / "top", dict.fromkeys(files, ""))
    shared, first, second = (virtual(top / name / ".venv") for name in ("", "a", "b"))
    alone = write_project(tmp_path / "alone", {"pyproject.toml": ""})

    assert chosen(top / "b", VIRTUAL_ENV=first)[0] == second
    assert chosen(top / "b", VIRTUAL_ENV=shared)[0] == second
    assert chosen(top / "c", VIRTUAL_ENV=first)[0] == shared
    assert chosen(alone, VIRTUAL_ENV=first) == (first, False)
    for own in map(
        virtual, (top / "b/py312", top / "b/.tox/py312", tmp_path / "b-analysis-py3.12")
    ):
        assert chosen(top / "b", VIRTUAL_ENV=own)[0] == own


@pytest.mark.parametrize("receipt", ["pipx_metadata.json", "uv-receipt.toml"])
def test_a_tools_environment_on_the_search_path_is_passed_over(tmp_path, receipt):
    tool, system = virtual(tmp_path / "tool"), installation(tmp_path / "system")
    path = os.pathsep.join(str(prefix / "bin") for prefix in (tool, system))
    assert chosen(tmp_path, PATH=path) == (tool, True)
    write_project(tool, {receipt: ""})
    assert chosen(tmp_path, PATH=path) == (system, True)


def test_the_global_tools_of_pixi_are_no_projects_environment(tmp_path):
    installation(tmp_path / ".pixi/envs/black")
    assert chosen(tmp_path, HOME=tmp_path)[1]


def test_pdm_without_a_virtual_environment(tmp_path):
    python = installation(tmp_path / "system") / "bin/python3.12"
    root = write_project(tmp_path / "project", {".pdm-python": f"{python}\r\n"})
    assert chosen(root)[1]
    write_project(root, {"__pypackages__/3.12/lib/a.py": ""})
    assert find_environment(None, root, {}).search_paths[0] == root / "__pypackages__/3.12/lib"


@pytest.mark.parametrize("system", ["linux", "darwin", "win32"])
def test_the_users_folders_are_those_that_the_tools_get_from_platformdirs(
    tmp_path, monkeypatch, system
):
    from platformdirs import macos, unix, windows

    names = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA")
    environ = {name: str(tmp_path / name) for name in names}
    monkeypatch.setattr(os, "environ", environ)
    monkeypatch.setattr(windows, "get_win_folder", windows.get_win_folder_from_env_vars)
    monkeypatch.setattr(sys, "platform", system)
    folders = {"linux": unix.Unix, "darwin": macos.MacOS, "win32": windows.Windows}[system]
    poetry, hatch, pdm = folders("pypoetry", False), folders("hatch", False), folders("pdm")
    root = write_project(tmp_path / "App", {"pyproject.toml": "[project]\nname = 'app'"})

    def mark(path, digest=sha256):
        return urlsafe_b64encode(digest(path.encode()).digest()).decode()[:8]

    own, caseless = os.path.normcase(root), str(root) if system == "linux" else str(root).casefold()
    places = [
        hatch.user_data_path / "env/virtual/app" / mark(caseless) / "app",
        pdm.user_data_path / f"venvs/App-{mark(root.as_posix(), md5)}-3.12",
        poetry.user_cache_path / f"virtualenvs/app-{mark(own)}-py3.12",
    ]
    for prefix in places:  # each outranks those before it
        virtual(prefix)
        assert chosen(root, **environ) == (prefix, False)
    settings = folders("pypoetry", False, roaming=True).user_config_path
    write_project(settings, {"config.toml": "virtualenvs.path = '~/moved'"})
    moved = virtual(tmp_path / names[system == "win32"] / "moved" / places[-1].name)
    assert chosen(root, **environ) == (moved, False)


@pytest.mark.parametrize(
    "content",
    [b"\xff\x00[", b"a\x00b", b"[" * 5000, b"virtualenvs = 1\nenvs = 2\ntool = 3\npipenv = []"],
    ids=["binary", "null", "deep", "mistyped"],
)
def test_damaged_settings_of_the_tools_are_passed_over(tmp_path, content):
    names = "pyproject.toml poetry.toml hatch.toml Pipfile .pdm-python .pixi/config.toml .venv"
    root = write_project(tmp_path / "project", dict.fromkeys(names.split(), content))
    records = dict.fromkeys([".project", "conda-meta/pixi"], content)
    active = write_project(virtual(tmp_path / "active"), records)
    assert chosen(virtual(root / "venv").parent, HOME=tmp_path) == (root / "venv", False)
    assert chosen(write_project(tmp_path / "empty", {}), VIRTUAL_ENV=active) == (active, False)
