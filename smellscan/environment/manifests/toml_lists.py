"""`pyproject.toml`, `pixi.toml`, `Pipfile`, `tox.toml` and inline script metadata."""

import re
from collections.abc import Iterator
from posixpath import dirname, join, normpath
from typing import Any

from smellscan.core.patterns import regex
from smellscan.environment.distributions import normalised
from smellscan.environment.manifests.documents import DamagedError, parse_toml, value_at
from smellscan.environment.manifests.model import Kind, Manifest, kind_named

_SCRIPT_BLOCK = regex(r"^# /// script\n((?:#(?: .*)?\n)+?)# ///$", re.MULTILINE)


class _Document:
    """A TOML file of any shape. The parser keeps no positions, so they are searched for."""

    def __init__(self, manifest: Manifest, text: str, start: int = 0) -> None:
        self.manifest = manifest
        self._start = start
        self._is_commented = text is not manifest.text
        try:
            self._data = parse_toml(text)
        except DamagedError as error:
            self._data = {}
            manifest.refuse(f"in its script block: {error}" if self._is_commented else error)

    def get(self, *keys: str) -> Any:
        return value_at(self._data, *keys)

    def table(self, *keys: str) -> dict[str, Any]:
        value = self.get(*keys)
        return value if isinstance(value, dict) else {}

    def strings(self, *keys: str) -> list[str]:
        value = self.get(*keys)
        items = value if isinstance(value, list) else [value]
        return [item for item in items if isinstance(item, str)]

    def require_list(self, kind: Kind, *keys: str) -> None:
        """A list of PEP 508 strings."""
        offset = self._offset_of(keys)
        for text in self.strings(*keys):
            head = re.escape(re.split(r"[\"']", text.strip())[0])
            offset = self._find(rf"[\"']\s*({head})(?:[\"'\\]|\s+[\"'])", offset)
            self.manifest.require(text, kind, offset)

    def require_table(self, kind: Kind, *keys: str, is_conda: bool = False) -> None:
        """A table of names, as Poetry, Pipenv and Pixi write it."""
        offset = self._offset_of(keys) if self.table(*keys) else 0
        for name, value in self.table(*keys).items():
            if name != "python":
                details = value if isinstance(value, dict) else {}
                extras = ",".join(self.strings(*keys, name, "extras"))
                versions = _specifier(value, is_conda=is_conda)
                is_for_some = details.keys() & {"python", "platform", "sys_platform"}
                is_optional = details.get("optional") or is_for_some
                self.manifest.require(
                    f"{name}[{extras}]{'' if is_for_some else versions}",
                    "extra" if kind == "main" and is_optional else kind,
                    self._find(_key_pattern(name), offset),
                    marker=str(details.get("markers") or details.get("env-markers", "")),
                    is_conda=is_conda,
                )

    def _offset_of(self, keys: tuple[str, ...]) -> int:
        """Where a table or key is defined: the longest header that fits, then its other keys."""
        for length in range(len(keys), -1, -1):
            dotted = r"\s*\.\s*".join(rf"[\"']?{re.escape(key)}[\"']?" for key in keys[:length])
            header = re.search(rf"^[ \t]*\[\s*{dotted}\s*\]", self.manifest.text, re.MULTILINE)
            if header and length:
                break
        offset = header.end() if header and length else self._start
        for key in keys[length:]:
            offset = self._find(_key_pattern(key), offset)
        return offset

    def _find(self, pattern: str, start: int) -> int:
        text = self.manifest.text
        for match in re.compile(pattern).finditer(text, start):
            before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
            if not before[self._is_commented :].lstrip().startswith("#"):
                return match.start(1)
        return start


def _specifier(versions: object, *, is_conda: bool = False) -> str:
    """Poetry's constraints as in PEP 440, with `||` between those of which any will do."""
    if isinstance(versions, dict):
        return _specifier(versions.get("version"), is_conda=is_conda)
    if is_conda and isinstance(versions, str):
        # A build may follow the version. `=1.2` is any 1.2, and so is `1.2` to older releases.
        versions = re.sub(r"(?<=[\w*]) +[\w*].*", "", versions)
        versions = re.sub(r"(?<![^|,])=?(\d+(?:\.\d+)*)(?:\.?\*)?(?![^|,])", r"\1.*", versions)
    if isinstance(versions, str) and "|" not in versions:
        return ",".join(filter(None, map(_clause, re.findall(r"[<>=!~^]*\s*[\w.*+!-]+", versions))))
    choices = re.split(r"\|+", versions) if isinstance(versions, str) else versions
    ranges = list(map(_specifier, choices)) if isinstance(choices, list) else []
    return "||".join(ranges) if all(ranges) else ""


def _clause(versions: str) -> str:
    versions = versions.strip()
    if match := re.fullmatch(r"([\^~])\s*(\d+(?:\.\d+)*)", versions):
        parts = match[2].split(".")
        significant = next((at for at, part in enumerate(parts) if int(part)), len(parts) - 1)
        fixed = parts[: significant + 1 if match[1] == "^" else 2]
        return f">={match[2]},=={'.'.join(fixed)}.*"
    if versions[:1].isdigit():
        return "==" + versions
    return versions if versions.startswith(("<", ">", "=", "!", "~=")) else ""


def _key_pattern(key: str) -> str:
    return rf"(?<![\w-])({re.escape(key)})[\"']?\s*[=.\]]"


def read_pyproject(manifest: Manifest) -> None:
    """The standard tables, and those of Poetry, PDM, uv, Hatch, Flit, Pixi and setuptools."""
    document = _Document(manifest, manifest.text)
    names = document.strings("project", "name") + document.strings("tool", "poetry", "name")
    manifest.names += map(normalised, names)
    poetry = _specifier(document.get("tool", "poetry", "dependencies", "python"))
    manifest.python = ",".join(document.strings("project", "requires-python")) or poetry
    document.require_list("main", "project", "dependencies")
    _require_groups(document, "extra", "project", "optional-dependencies")
    _require_groups(document, "dev", "dependency-groups")
    _read_poetry(document)
    _read_other_tools(document)
    _read_dynamic(document)
    _read_entry_points(document)
    hooks = [*_hook_files(document.table("tool"))]
    for attribute in document.strings("tool", "setuptools", "dynamic", "version", "attr"):
        stem = attribute.rpartition(".")[0].replace(".", "/")
        hooks += (f"{stem}.py", f"src/{stem}.py")
    manifest.build_hooks += (normpath(join(dirname(manifest.path), file)) for file in hooks)


def _hook_files(table: dict[str, Any]) -> Iterator[str]:
    """The files that a tool's table gives as the `path` of a hook, or as its build `script`."""
    pending = [table]
    for current in pending:  # grows as it is read
        for key, value in current.items():
            items = value if isinstance(value, list) else [value]
            pending += (item for item in items if isinstance(item, dict))
            if key in ("path", "script", "build") and isinstance(value, str):
                yield value


def _require_groups(document: _Document, kind: Kind, *keys: str) -> None:
    for group in document.table(*keys):
        document.require_list(kind, *keys, group)


def _read_poetry(document: _Document) -> None:
    document.require_table("main", "tool", "poetry", "dependencies")
    document.require_table("dev", "tool", "poetry", "dev-dependencies")
    for group in document.table("tool", "poetry", "group"):
        kind: Kind = "main" if group == "main" else "dev"
        document.require_table(kind, "tool", "poetry", "group", group, "dependencies")


def _read_other_tools(document: _Document) -> None:
    _require_groups(document, "dev", "tool", "pdm", "dev-dependencies")
    for tool in ("uv", "rye"):
        document.require_list("dev", "tool", tool, "dev-dependencies")
    for name in document.table("tool", "hatch", "envs"):
        for key in ("dependencies", "extra-dependencies"):
            document.require_list("dev", "tool", "hatch", "envs", name, key)
    document.require_list("main", "tool", "flit", "metadata", "requires")
    _require_groups(document, "extra", "tool", "flit", "metadata", "requires-extra")
    _read_pixi(document, "tool", "pixi")


def read_pixi_toml(manifest: Manifest) -> None:
    """The same tables as `[tool.pixi]`."""
    _read_pixi(_Document(manifest, manifest.text))


def _read_pixi(document: _Document, *top: str) -> None:
    """What only a feature or a platform needs is optional."""
    owners: list[tuple[tuple[str, ...], Kind]] = [(top, "main"), ((*top, "package"), "main")]
    for name in document.table(*top, "feature"):
        owners.append(((*top, "feature", name), kind_named(name, "extra")))
    for keys, kind in list(owners):
        for name in document.table(*keys, "target"):
            owners.append(((*keys, "target", name), "dev" if kind == "dev" else "extra"))
    for keys, kind in owners:
        for key in ("dependencies", "run-dependencies"):
            document.require_table(kind, *keys, key, is_conda=True)
        document.require_table(kind, *keys, "pypi-dependencies")
        for key in ("host-dependencies", "build-dependencies"):
            document.require_table("dev", *keys, key, is_conda=True)


def _read_dynamic(document: _Document) -> None:
    keys = ("tool", "setuptools", "dynamic")
    main_files = document.strings(*keys, "dependencies", "file")
    for file in main_files:
        document.manifest.include(file, "main")
    for extra in document.table(*keys, "optional-dependencies"):
        for file in document.strings(*keys, "optional-dependencies", extra, "file"):
            document.manifest.include(file, "extra")
    if "dependencies" in document.strings("project", "dynamic") and not main_files:
        document.manifest.is_complete = bool(document.table("tool", "poetry", "dependencies"))


def _read_entry_points(document: _Document) -> None:
    tables = [("project", "scripts"), ("project", "gui-scripts"), ("tool", "poetry", "scripts")]
    for keys in (("project", "entry-points"), ("tool", "poetry", "plugins")):
        tables += [(*keys, group) for group in document.table(*keys)]
        document.manifest.plugins += (
            (group.partition(".")[0], target.partition(":")[0].strip())
            for group in document.table(*keys)
            for name in document.table(*keys, group)
            for target in document.strings(*keys, group, name)
        )
    for table in tables:
        for name in document.table(*table):
            for target in document.strings(*table, name) + document.strings(
                *table, name, "callable"
            ):
                document.manifest.add_entry_point(target)


def read_pyproject_tools(manifest: Manifest) -> None:
    """What the build needs, and what tox installs."""
    document = _Document(manifest, manifest.text)
    document.require_list("dev", "build-system", "requires")
    document.require_list("dev", "tool", "hatch", "build", "hooks", "custom", "dependencies")
    _read_tox(document, "tool", "tox")


def read_tox_toml(manifest: Manifest) -> None:
    """The `deps` of every environment."""
    _read_tox(_Document(manifest, manifest.text))


def _read_tox(document: _Document, *keys: str) -> None:
    document.require_list("dev", *keys, "env_run_base", "deps")
    for name in document.table(*keys, "env"):
        document.require_list("dev", *keys, "env", name, "deps")


def read_pipfile(manifest: Manifest) -> None:
    """Pipenv's two lists."""
    document = _Document(manifest, manifest.text)
    document.require_table("main", "packages")
    document.require_table("dev", "dev-packages")


def read_script(manifest: Manifest) -> bool:
    """A script's own list (PEP 723). Returns whether it has the block."""
    block = _SCRIPT_BLOCK.search(manifest.text)
    if block:
        text = "".join(line[2:] + "\n" for line in block[1].split("\n"))
        document = _Document(manifest, text, block.start())
        document.require_list("main", "dependencies")
        manifest.python = ",".join(document.strings("requires-python"))
    return block is not None
