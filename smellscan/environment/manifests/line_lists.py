"""Requirements files, conda's `environment.yml`, the lists of tox and nox, and lock files."""

import re

from msgspec.structs import replace

from smellscan.core.patterns import regex
from smellscan.environment.distributions import normalised
from smellscan.environment.manifests.model import Kind, Manifest

_LOGICAL_LINE = regex(r"^[ \t]*((?:\\\n|[^\n])+)", re.MULTILINE)
_COMMENT = regex(r"(?:^|\s)#.*")
_INCLUDE = regex(r"(?:-r|--requirement[ =])\s*(.+)")
_CONSTRAIN = regex(r"(?:-c|--constraint[ =])\s*(.+)")
_EGG = regex(r"[#&]egg=([\w.-]+)")
_WHEEL = regex(r"(\w[\w.]*)-\d[^/\\]*\.(?:whl|tar\.gz|zip)\b")
_REPOSITORY = regex(r"(?:git|hg|svn|bzr)\+\S*?/([\w.-]+?)(?:\.git)?/?(?:@[^/\s]*|#\S*)?$")
_GENERATED = regex(r"^#.*auto-?generated (?:by|via) (?:pip-compile|uv)", re.MULTILINE)
_YAML_LINE = regex(r"^([ \t]*)(-[ \t]+)?['\"]?([^\n'\"]*)", re.MULTILINE)
_CONDA_NAME = regex(r"(?:\S+::)?([\w.-]+)")
_TOX_DEPS = regex(r"^deps[ \t]*=(.*(?:\n(?:[ \t#].*)?)*)", re.MULTILINE)
_TOX_ITEM = regex(r"^[ \t]*(?:[\w,!{}.-]+:[ \t]+)?(.+)", re.MULTILINE)  # after its condition
_NOX_INSTALL = regex(r"\.install\(([^()]*)")
_QUOTED = regex(r"""["']([^"'\n]*)["']""")
_LOCKED_NAME = regex(r'^name = "([\w.-]+)"', re.MULTILINE)


def read_requirements(manifest: Manifest, kind: Kind) -> None:
    """A file in pip's format."""
    for line in _LOGICAL_LINE.finditer(manifest.text):
        _read_pip_line(manifest, line[1], kind, line.start(1))
    if _GENERATED.search(manifest.text):
        manifest.requirements = [replace(one, is_generated=True) for one in manifest.requirements]


def _read_pip_line(manifest: Manifest, line: str, kind: Kind, offset: int) -> None:
    text = _COMMENT.sub("", line.replace("\\\n", "  ")).rstrip()
    is_named = re.match(r"[\w.\[\], -]+@\s*\w+[+:]", text) and not text.startswith("-")
    if include := _INCLUDE.match(text):
        manifest.include(include[1], kind)
    elif constrain := _CONSTRAIN.match(text):
        manifest.include(constrain[1], None)
    elif is_named or not re.search(r"[/\\]|\.(?:whl|zip|tar\.gz)\b", text.partition(";")[0]):
        manifest.require(text.partition(" --")[0], kind, offset)
    elif address := _EGG.search(text) or _WHEEL.search(text) or _REPOSITORY.search(text):
        manifest.require(address[1], kind, offset + address.start(1))


def read_conda_environment(manifest: Manifest, kind: Kind) -> None:
    """The `dependencies` list, and the `pip` list inside it."""
    in_dependencies = False
    pip_indent: int | None = None
    for line in _YAML_LINE.finditer(manifest.text):
        indent, is_item, text = len(line[1]), bool(line[2]), _COMMENT.sub("", line[3]).rstrip()
        if not is_item:
            if text and not indent:
                in_dependencies = text.startswith("dependencies:")
        elif not in_dependencies:
            continue
        elif text == "pip:":
            pip_indent = indent
        elif pip_indent is not None and indent > pip_indent:
            _read_pip_line(manifest, text, kind, line.start(3))
        elif name := _CONDA_NAME.match(text):
            pip_indent = None
            if name[1] not in ("python", "pip"):
                manifest.require(name[1], kind, line.start(3) + name.start(1), is_conda=True)


def read_tox_ini(manifest: Manifest) -> None:
    """The `deps` of every section."""
    for block in _TOX_DEPS.finditer(manifest.text):
        for item in _TOX_ITEM.finditer(block[1]):
            _read_pip_line(manifest, item[1], "dev", block.start(1) + item.start(1))


def read_noxfile(manifest: Manifest) -> None:
    """The strings that are passed to `session.install`."""
    for call in _NOX_INSTALL.finditer(manifest.text):
        for item in _QUOTED.finditer(call[1]):
            manifest.require(item[1], "dev", call.start(1) + item.start(1))


def locked_names(text: str) -> set[str]:
    """Every package in a uv, Poetry, PDM or PEP 751 lock file."""
    return {normalised(name) for name in _LOCKED_NAME.findall(text)}
