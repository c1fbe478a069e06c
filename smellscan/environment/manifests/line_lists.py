"""Requirements files, conda's `environment.yml`, and the lists of tox and nox."""

import re

from msgspec.structs import replace

from smellscan.core.patterns import regex
from smellscan.environment.manifests.documents import (
    DamagedError,
    items_of,
    node_at,
    parse_yaml,
    text_of,
)
from smellscan.environment.manifests.model import Kind, Manifest

_LOGICAL_LINE = regex(r"^[ \t]*((?:\\\n|[^\n])+)", re.MULTILINE)
_COMMENT = regex(r"(?:^|\s)#.*")
_INCLUDE = regex(r"(?:-r|--requirement[ =])\s*(.+)")
_CONSTRAIN = regex(r"(?:-c|--constraint[ =])\s*(.+)")
_EGG = regex(r"[#&]egg=([\w.-]+)")
_WHEEL = regex(r"(\w[\w.]*)-\d[^/\\]*\.(?:whl|tar\.gz|zip)\b")
_REPOSITORY = regex(r"(?:git|hg|svn|bzr)\+\S*?/([\w.-]+?)(?:\.git)?/?(?:@[^/\s]*|#\S*)?$")
_GENERATED = regex(r"^#.*auto-?generated (?:by|via) (?:pip-compile|uv)", re.MULTILINE)
_CONDA_NAME = regex(r"[\w.-]+")  # of a match specification, after its channel
_TOX_DEPS = regex(r"^deps[ \t]*=(.*(?:\n(?:[ \t#].*)?)*)", re.MULTILINE)
_TOX_ITEM = regex(r"^[ \t]*(?:[\w,!{}.-]+:[ \t]+)?(.+)", re.MULTILINE)  # after its condition
_NOX_INSTALL = regex(r"\.install\(([^()]*)")
_QUOTED = regex(r"""["']([^"'\n]*)["']""")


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
    if "dependencies" not in manifest.text:
        return  # a workflow or a deployment can have such a name too
    try:
        items = items_of(node_at(parse_yaml(manifest.text), "dependencies"))
    except DamagedError as error:
        manifest.refuse(error)
        return
    for item in dict.fromkeys(items):  # an alias repeats a node
        for line in items_of(node_at(item, "pip")):
            text = text_of(line)
            _read_pip_line(manifest, text, kind, _offset(manifest, text, line.start_mark.index))
        name = _CONDA_NAME.match(text_of(item).rpartition("::")[2])
        if name and name[0] not in ("python", "pip"):
            offset = _offset(manifest, name.string, item.start_mark.index)
            manifest.require(name[0], kind, offset, is_conda=True)


def _offset(manifest: Manifest, text: str, start: int) -> int:
    """Where a scalar's text is, past any quote or anchor."""
    return max(manifest.text.find(text.partition(" ")[0], start), start)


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
