"""The files that lie outside the Python code and may reach into it."""

import re
from itertools import takewhile
from posixpath import basename, splitext

from smellscan.frameworks.listed import EntryPoints
from smellscan.program.program import Program
from smellscan.program.store.layout import MANIFESTS
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role, role_of_folder
from smellscan.program.store.tracking import query

SETTINGS = (
    *("", ".toml", ".cfg", ".ini", ".conf", ".env", ".yml", ".yaml", ".json", ".tf", ".nix"),
    *(".sh", ".bash", ".bat", ".ps1", ".mk", ".service", ".spec", ".wsgi", ".zcml", ".ipynb"),
    *(".rst", ".pyx", ".mako", ".dockerfile", ".example", ".template", ".prod", ".dev"),
)
TEMPLATES = (".html", ".htm", ".jinja", ".jinja2", ".j2", ".txt", ".xml", ".mako", ".pt", ".kv")
_IMPORT = rb"(?m)^[ \t]*(?:from [\w.]+ import [\w(*]|import \w+(?:\.\w+)+(?: as \w+)?\r?$)"
_JSON_DEPTH = 2  # deeper ones are data
_JSON_SIZE = 100_000


@query(on_cycle=())
def text_of_files(program: Program, suffixes: tuple[str, ...]) -> tuple[bytes, ...]:
    """The files with some suffixes, the tests' aside, and the Python that is in no module."""
    project = program.project
    texts = [*map(project.read, project.paths_with("unparsed:*")), *_embedded_python(program)]
    for path in project.files():
        suffix = splitext(path)[1]
        is_wanted = suffix in suffixes or basename(path) in MANIFESTS  # `setup.py` too
        if not is_wanted or (suffix == ".json" and path.count("/") > _JSON_DEPTH):
            continue
        text = project.read(path) if role_of_folder(path) is not Role.TEST else None
        # A baseline or a report names the very code that this rule found.
        if text and not (suffix == ".json" and (len(text) > _JSON_SIZE or b"unwired-code" in text)):
            texts.append(text)
    return tuple(filter(None, texts))


@query(on_cycle=())
def _embedded_python(program: Program) -> tuple[bytes, ...]:
    """The files of any other kind that import from a package, as pages with code in them do."""
    project = program.project
    unread = {*program.knowledge.load(EntryPoints).without_python, *SETTINGS}
    kinds: dict[str, list[str]] = {}
    for path in project.files():
        suffix = splitext(path)[1].lower()
        if suffix not in unread and role_of_folder(path) is not Role.TEST:
            kinds.setdefault(suffix, []).append(path)
    found: list[bytes] = []
    for paths in kinds.values():
        # One binary file speaks for the rest of its kind.
        texts = takewhile(lambda text: b"\0" not in text, filter(None, map(project.read, paths)))
        found += (text for text in texts if b"import " in text and re.search(_IMPORT, text))
    return tuple(found)


@query(on_cycle=())
def _manuals(program: Program) -> tuple[bytes, ...]:
    """The Markdown pages, the tests' aside."""
    pages = (path for path in program.project.files() if path.endswith(".md"))
    own = (path for path in pages if role_of_folder(path) is not Role.TEST)
    return tuple(filter(None, map(program.project.read, own)))


def is_documented(program: Program, module: Module) -> bool:
    """Whether a page gives the full dotted path of one of a module's definitions to its readers.

    Plans and histories speak of dead code too, but mostly by its file.
    """
    names = [f"{module.name}.{child.name}" for child in module.scope.children]
    if "." not in module.name or not names:
        return False
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\b".encode())
    return any(module.name.encode() in page and pattern.search(page) for page in _manuals(program))


def is_written(program: Program, suffixes: tuple[str, ...], word: str, *patterns: str) -> bool:
    """Whether one file holds a word, and matches some patterns."""
    wanted = word.encode()
    return any(
        wanted in text and all(re.search(pattern.encode(), text) for pattern in patterns)
        for text in text_of_files(program, suffixes)
    )
