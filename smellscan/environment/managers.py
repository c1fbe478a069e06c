"""Where uv, Poetry, PDM, Pipenv, Hatch and Pixi keep a project's environment.

Each tool's own settings and naming are followed. None of the tools is run.
"""

import os
import re
from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from hashlib import md5, sha256
from pathlib import Path
from posixpath import normpath

import msgspec

from smellscan.environment.disk import names_in, read_bytes, read_text
from smellscan.environment.distributions import normalised
from smellscan.environment.installations import Installation, installation_in, installation_of
from smellscan.environment.manifests.documents import value_at
from smellscan.environment.tool_settings import Place, is_on, settings_in, text_at

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt")

Locator = Callable[[Place], Iterator[Path]]


def installations_for(place: Place) -> Iterator[Installation]:
    """The environments of the project in a folder, the likeliest first."""
    for locate in _locators(place):
        for path in locate(place):
            is_interpreter = locate is _pdm_choice
            if found := _pdm_installation(place, path) if is_interpreter else installation_in(path):
                yield found


def _locators(place: Place) -> Iterator[Locator]:
    """A tool that the project shows signs of comes before a `.venv`, which may be left over."""
    if place.has("uv.lock"):
        yield from (_uv, _in_tree)
    # `.pixi` alone may be the home folder's, which holds the environments of global tools.
    if place.has("pixi.toml", "pixi.lock") or (place.has(".pixi") and place.has("pyproject.toml")):
        yield _pixi
    yield _pdm_choice
    if place.has("poetry.lock", "poetry.toml"):
        yield _poetry
    if place.has("Pipfile"):
        yield _pipenv
    if is_project := place.has("pyproject.toml", "hatch.toml"):
        yield _uv
        is_mentioned = "hatch.envs" in read_text(place.folder / "pyproject.toml")
        if (is_mentioned or place.has("hatch.toml")) and "default" in _hatch_environments(place):
            yield _hatch
    yield _in_tree
    if is_project:
        yield from (_poetry, _pdm, _hatch)
    if "PIPENV_PIPFILE" in place.environ:
        yield _pipenv


def is_made_for(prefix: Path, place: Place) -> bool | None:
    """Whether an environment is that of the project in a folder; None if it shows no owner."""
    is_in_project = any(os.path.isfile(prefix.parent / name) for name in _PROJECT_FILES)
    if owner := prefix.parent if is_in_project else _recorded_owner(prefix):
        return place.is_at(owner)
    poetry = re.search(r"-([\w-]{8})-py3\.\d+t?$", prefix.name)
    # Outside Poetry's own folder, eight small letters are likelier a word than a hash.
    if poetry and ("pypoetry" in prefix.parts or not re.fullmatch(r"[a-z_-]+", poetry[1])):
        return poetry[1] == _poetry_id(place)
    if prefix.parts[-5:-3] == ("env", "virtual"):
        return prefix.parent.name == _hatch_id(place)
    return None


def is_workspace_of(place: Place, member: Path) -> bool:
    """Whether the project in a folder counts one below it among its members."""
    tools = place.pyproject.get("tool")
    if place.has("pixi.toml") or value_at(tools, "pixi", "workspace"):
        return True

    def is_among(tool: str, key: str) -> bool:
        patterns = value_at(tools, tool, "workspace", key)
        return isinstance(patterns, list) and any(
            fnmatchcase(member.relative_to(place.folder).as_posix(), normpath(pattern))
            for pattern in patterns
            if isinstance(pattern, str)
        )

    return any(
        is_among(tool, "members") and not is_among(tool, "exclude") for tool in ("uv", "pdm")
    )


def _recorded_owner(prefix: Path) -> Path | None:
    """Pipenv, virtualenvwrapper and Pixi note the project in the environment."""
    if folder := read_text(prefix / ".project").strip():
        return Path(folder)
    try:
        record = msgspec.json.decode(read_bytes(prefix / "conda-meta" / "pixi") or b"{}")
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    manifest = text_at(record, "manifest_path")
    return Path(manifest).parent if manifest else None


def _digest(path: str) -> str:
    return urlsafe_b64encode(sha256(os.fsencode(path)).digest()).decode()[:8]


def _newest_first(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: list(map(int, re.findall(r"\d+", name))), reverse=True)


def _in_tree(place: Place) -> Iterator[Path]:
    yield place.folder / ".venv"
    if pointer := read_text(place.folder / ".venv").strip():  # a file that names the environment
        yield place.path(pointer)
    yield place.folder / "venv"


def _uv(place: Place) -> Iterator[Path]:
    if chosen := place.environ.get("UV_PROJECT_ENVIRONMENT"):
        yield place.folder / chosen


def _poetry(place: Place) -> Iterator[Path]:
    homes = place.user_folders("config", "pypoetry", "pypoetry", "POETRY_CONFIG_DIR", roaming=True)
    files = [place.folder / "poetry.toml", *(home / "config.toml" for home in homes)]
    documents = list(map(settings_in, files))

    def setting(*keys: str) -> str:
        variable = "_".join(("poetry", *keys)).upper().replace("-", "_")
        values = (place.environ.get(variable), *(value_at(each, *keys) for each in documents))
        return next((str(value) for value in values if value is not None), "")

    if is_on(setting("virtualenvs", "in-project") or "true"):
        yield place.folder / ".venv"
    if not is_on(setting("virtualenvs", "create") or "true"):
        return
    template = setting("virtualenvs", "path") or "{cache-dir}/virtualenvs"
    data = place.user_folders("data", "pypoetry", "pypoetry", "POETRY_HOME", roaming=True)
    template = template.replace("{data-dir}", setting("data-dir") or str(data[0] if data else ""))
    for cache in place.user_folders("cache", "pypoetry", "pypoetry/Cache") or [Path()]:
        store = place.path(template.replace("{cache-dir}", setting("cache-dir") or str(cache)))
        yield from _poetry_environments(place, store)


def _poetry_environments(place: Place, store: Path) -> Iterator[Path]:
    """One for each Python that was used. A project's earlier names leave others behind."""
    mark = f"-{_poetry_id(place)}"
    if names := [name for name in names_in(store) if f"{mark}-py" in name]:
        title = text_at(place.pyproject, "project", "name")
        title = title or text_at(place.pyproject, "tool", "poetry", "name") or "non-package-mode"
        base = normalised(title)[:42] + mark
        names = [name for name in names if name.startswith(base)]
        minor = text_at(settings_in(store / "envs.toml"), base, "minor")
        if len(names) > 1 and (minor := minor or place.default_python()):
            yield store / f"{base}-py{minor}"
        yield from (store / name for name in _newest_first(names))


def _poetry_id(place: Place) -> str:
    return _digest(os.path.normcase(place.real))


def _pdm_choice(place: Place) -> Iterator[Path]:
    """The interpreter that `pdm use` saved."""
    saved = read_text(place.folder / ".pdm-python").strip()
    if saved or place.has("pdm.lock", "pdm.toml"):
        is_ignored = is_on(place.environ.get("PDM_IGNORE_SAVED_PYTHON", ""))
        if (chosen := place.environ.get("PDM_PYTHON") or saved) and not is_ignored:
            yield place.path(chosen)


def _pdm_installation(place: Place, interpreter: Path) -> Installation | None:
    """With a Python that is no environment, PDM installs into `__pypackages__`."""
    found = installation_of(interpreter) if os.path.lexists(interpreter) else None
    if found is None or found.own_sites or os.path.isdir(found.prefix / "conda-meta"):
        return found
    packages = place.folder / "__pypackages__" / "{}.{}".format(*found.version) / "lib"
    return (
        msgspec.structs.replace(found, own_sites=(packages,)) if os.path.isdir(packages) else None
    )


def _pdm(place: Place) -> Iterator[Path]:
    if place.has("pdm.lock"):
        yield place.folder / "env"
    files = [home / "config.toml" for home in place.user_folders("config", "pdm", "pdm/pdm")]
    if chosen := place.environ.get("PDM_CONFIG_FILE"):
        files = [place.path(chosen)]
    moved = [text for file in files if (text := text_at(settings_in(file), "venv", "location"))]
    stores = [home / "venvs" for home in place.user_folders("data", "pdm", "pdm/pdm")]
    digest = md5(os.fsencode(place.real.as_posix()), usedforsecurity=False).digest()
    base = f"{place.real.name}-{urlsafe_b64encode(digest).decode()[:8]}-"
    for store in [place.path(moved[0])] if moved else stores:
        names = [name for name in names_in(store) if name.startswith(base)]
        yield from (store / name for name in _newest_first(names))


def _pipenv(place: Place) -> Iterator[Path]:
    environ, pipfile = place.environ, place.real / "Pipfile"
    if not place.has("Pipfile"):
        pipfile = Path(os.path.abspath(environ["PIPENV_PIPFILE"]))
        if place.real not in pipfile.parents:
            return
    home, data = pipfile.parent, environ.get("XDG_DATA_HOME") or "~/.local/share"
    default = "~/.virtualenvs" if place.is_windows else f"{data}/virtualenvs"
    store = place.path(environ.get("WORKON_HOME") or default)
    if pointer := read_text(home / ".venv").strip():
        yield (home if len(Path(pointer).parts) > 1 else store) / pointer
    in_project = value_at(settings_in(pipfile), "pipenv", "venv_in_project")
    if is_on(environ.get("PIPENV_VENV_IN_PROJECT", str(in_project))):
        yield home / ".venv"
    if custom := environ.get("PIPENV_CUSTOM_VENV_NAME"):
        yield store / custom
    name = re.sub(r'[ &$`!*@"()\[\]\\\r\n\t]', "_", home.name)[:42] + f"-{_digest(str(pipfile))}"
    if python := environ.get("PIPENV_PYTHON"):
        yield store / f"{name}-{Path(python).name}"
    yield store / name
    yield home / ".venv"
    # It was named by variables that are not set now, as those in a `.env` file are not.
    for prefix in (store / name for name in names_in(store)):
        if _recorded_owner(prefix) == home:
            yield prefix


def _hatch(place: Place) -> Iterator[Path]:
    environ = place.environ
    files = [home / "config.toml" for home in place.user_folders("config", "hatch", "hatch")]
    files = [place.path(environ["HATCH_CONFIG"])] if environ.get("HATCH_CONFIG") else files
    folders = next(filter(None, map(settings_in, files)), {}).get("dirs")
    chosen = environ.get("HATCH_ENV") or "default"
    own = environ.get("HATCH_ENV_TYPE_VIRTUAL_PATH") or _hatch_path(place, chosen)
    if own:
        yield place.path(own)
    data = environ.get("HATCH_DATA_DIR") or text_at(folders, "data")
    homes = [place.path(data)] if data else place.user_folders("data", "hatch", "hatch")
    moved = text_at(folders, "env", "virtual")
    for store in [place.path(moved)] if moved else [home / "env" / "virtual" for home in homes]:
        title = normalised(text_at(place.pyproject, "project", "name"))
        title = title or f"{_hatch_id(place)}-unmanaged"
        is_shared = store == place.path("~/.virtualenvs")
        if not is_shared and place.folder not in store.parents:
            store = store / title / _hatch_id(place)
        yield store / (title if chosen == "default" else chosen)
        if not is_shared:  # a matrix, or a project that is only ever tested, has no default one
            names = _newest_first([name for name in names_in(store) if not name.endswith("-build")])
            yield from (store / name for name in sorted(names, key=_unlikeliness))


def _hatch_environments(place: Place) -> dict[str, object]:
    tables = settings_in(place.folder / "hatch.toml").get("envs")
    tables = tables or value_at(place.pyproject, "tool", "hatch", "envs")
    return tables if isinstance(tables, dict) else {}


def _hatch_path(place: Place, name: str) -> str:
    """An environment inherits the default one's options."""
    tables = _hatch_environments(place)
    return text_at(tables, name, "path") or text_at(tables, "default", "path")


def _hatch_id(place: Place) -> str:
    is_caseless = place.is_windows or place.is_macos
    return _digest(str(place.real).casefold() if is_caseless else str(place.real))


def _unlikeliness(name: str) -> tuple[bool, bool]:
    """Those for documentation or linting often lack the project's packages."""
    return name != "default", not re.search(r"^py|test|dev", name)


def _pixi(place: Place) -> Iterator[Path]:
    """A detached environment is linked from `.pixi/envs` too, but not on Windows."""
    for store in (*_detached_pixi_stores(place), place.folder / ".pixi" / "envs"):
        yield from (store / name for name in sorted(names_in(store), key=_unlikeliness))


def _detached_pixi_stores(place: Place) -> Iterator[Path]:
    environ = place.environ
    homes = [place.folder / ".pixi", place.path(environ.get("PIXI_HOME") or "~/.pixi")]
    homes += place.user_folders("config", "pixi", "pixi", roaming=True)
    homes += [Path("C:/ProgramData/pixi" if place.is_windows else "/etc/pixi")]
    files = [home / "config.toml" for home in homes]
    if chosen := environ.get("PIXI_CONFIG_FILE"):
        files[1:] = [place.path(chosen)]
    values = (settings_in(file).get("detached-environments") for file in files)
    detached = next((value for value in values if value is not None), False)
    stores = [place.path(detached)] if isinstance(detached, str) else []
    if detached is True:
        moved = [environ.get("PIXI_CACHE_DIR"), environ.get("RATTLER_CACHE_DIR")]
        caches = [
            *map(place.path, filter(None, moved)),
            *place.user_folders("cache", "pixi", "pixi"),
        ]
        caches += place.user_folders("cache", "rattler/cache", "rattler/cache")
        stores = [cache / "envs" for cache in caches]
    for envs in (store / name / "envs" for store in stores for name in names_in(store)):
        if any(is_made_for(envs / name, place) for name in names_in(envs)):
            yield envs
