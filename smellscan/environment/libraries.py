"""Everything that can be imported from one environment, read but never run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from hashlib import blake2b
from pathlib import Path

from msgspec.structs import replace

from smellscan.core.errors import nearest
from smellscan.core.versions import Version, content_digest
from smellscan.environment import stdlib
from smellscan.environment.disk import Disk, identity_of, names_in
from smellscan.environment.distributions import METADATA_SUFFIXES, Distributions
from smellscan.environment.finder import Finder
from smellscan.environment.model import BrokenPin, Distribution, Environment, LibraryModule
from smellscan.environment.outline_cache import OutlineCache
from smellscan.facts.model import Definition, FileFacts, Problem
from smellscan.facts.source import source_lines

_INSTALL_RECORDS = (*METADATA_SUFFIXES, ".pth", ".egg-link", ".egg")
_DEEPEST_PACKAGE = 12  # ends a loop of symbolic links


class Libraries:
    """Look-ups into an environment. Each is remembered for the life of the object.

    `cache_folder` is smellscan's cache folder; outlines go in its `libraries` subfolder.
    """

    def __init__(self, environment: Environment, cache_folder: Path | None) -> None:
        self.environment = environment
        self.cache_folder = cache_folder
        self.broken_pins: Sequence[BrokenPin] = ()
        self._disk = Disk()
        self._finder = Finder(environment, self._disk)
        self._distributions = Distributions(environment, self._disk)
        self._cache = OutlineCache(cache_folder / "libraries") if cache_folder else None
        self._facts: dict[Path, FileFacts] = {}
        self._lines: dict[Path, tuple[str, Sequence[str]]] = {}  # with the digest
        self._contents: dict[Path, bytes] = {}
        self._texts: dict[str, list[tuple[str, bytes]]] = {}
        self._inferred: dict[tuple[str, str], list[str]] = {}
        self._naming: dict[tuple[str, str], Sequence[str]] = {}

    def with_pins(self, broken_pins: Sequence[BrokenPin]) -> "Libraries":
        """The same look-ups, for a project that forbids some of what is installed."""
        view = copy(self)
        view.broken_pins = broken_pins
        return view

    def find(self, name: str) -> LibraryModule | None:
        """The module with a dotted name, if this version and platform have it.

        What one of a forbidden version holds is unknown, as if it were an extension with no stub.
        """
        if self.broken_pins and self.pin_on(name, [p for p in self.broken_pins if not p.folder]):
            return LibraryModule(name=name, is_compiled=True)
        return self._finder.find(name)

    def pin_on(self, module: str, pins: Sequence[BrokenPin]) -> BrokenPin | None:
        """The one of some pins that is about the package which provides a dotted module name."""
        top = module.partition(".")[0]
        for pin in pins:
            if top in self._distributions[pin.package].modules:
                provider = self._distributions.providing(module)
                found = self._finder.find(top)
                if provider and provider.name == pin.package and not (found and found.is_stdlib):
                    return pin
        return None

    def is_stdlib_elsewhere(self, name: str) -> bool:
        """Whether a top-level name is in the standard library of another platform or build."""
        return stdlib.is_in_some_build(name, self.environment.version) and not self.find(name)

    def submodules(self, package: str) -> Sequence[str]:
        """The names directly inside a package, or with "" the top-level names; sorted."""
        return self._finder.submodules(package)

    def nearest_name(self, name: str, cutoff: float) -> str | None:
        """The top-level module that a name was most likely meant to be."""
        candidates = self._finder.likely_submodules("")
        while (match := nearest(name, candidates, cutoff)) and not self.find(match):
            candidates.remove(match)
        return match

    def installed_names(self) -> Sequence[str]:
        """The top-level names that installed packages appear to offer; sorted, and quick to get."""
        return self._finder.installed_names()

    def facts(self, path: Path) -> FileFacts:
        """The outline of a source or stub file, through the library cache."""
        if path not in self._facts:
            self._facts[path] = self._outline(path)
        return self._facts[path]

    def function_facts(self, path: Path, definition: Definition) -> FileFacts | None:
        """The facts of a function that a file's outline leaves out, through the library cache."""
        digest, lines = self._disk.consult(path), range(definition.line, definition.end_line + 1)
        if self._cache and (cached := self._cache.load(digest, lines)):
            return cached
        from smellscan.facts.extract import extract_function

        facts = extract_function(self.lines(path), definition)
        if facts and self._cache and self._lines[path][0] == digest:  # or it has just changed
            self._cache.store(digest, facts, lines)
        return facts

    def lines(self, path: Path) -> Sequence[str]:
        """The text of a source or stub file."""
        if path not in self._lines:
            data = self._disk.read(path) or b""
            self._lines[path] = content_digest(data), source_lines(data)
        return self._lines[path][1]

    def text(self, path: Path) -> bytes:
        """The content of a source or stub file."""
        if path not in self._contents:
            self._contents[path] = self._disk.read(path) or b""
        return self._contents[path]

    def modules_naming(self, package: str, word: str) -> Sequence[str]:
        """The modules of a top-level package, its tests aside, whose text has a word; sorted."""
        if package not in self._texts:
            files = self._files_of(package)
            self._texts[package] = [(name, self._disk.read(path) or b"") for name, path in files]
        if (package, word) not in self._naming:
            # The word comes first, since a pattern that starts with a literal is searched quickly.
            literal = re.escape(word.encode(errors="replace"))
            search = re.compile(rb"%b(?<!\w%b)(?!\w)" % (literal, literal)).search
            names = {name for name, text in self._texts[package] if search(text)}
            self._naming[package, word] = sorted(names)
        return self._naming[package, word]

    def distribution(self, module: str) -> Distribution | None:
        """The installed package that provides a dotted module name."""
        found = self.find(module.partition(".")[0])
        return None if found and found.is_stdlib else self._distributions.providing(module)

    def built_from(self, module: str) -> Path | None:
        """The folder from which the package that provides a module was installed, if it was."""
        package = self.distribution(module)
        return self._distributions.built_from(package.name) if package else None

    def distributions(self) -> Mapping[str, Distribution]:
        """Every installed package, by normalised name."""
        return self._distributions

    def data_file(self, path: Path) -> bytes | None:
        """The content of any other installed file, such as a service model."""
        return self._disk.read(path)

    def data_folder(self, path: Path) -> Sequence[str]:
        """The entries of an installed folder; sorted."""
        return list(self._disk.listing(path))

    def inferred_result(self, module: str, qualname: str) -> list[str]:
        """The classes that astroid says a function returns, through the library cache."""
        found = self.find(module)
        if not (found and found.source):
            return []
        if (module, qualname) not in self._inferred:
            digest = self._disk.consult(found.source)
            question = f"astroid {self.fingerprint()} {digest} {module} {qualname}"
            answer = self._cache.load_answer(question) if self._cache else None
            if answer is None:
                from smellscan.environment.astroid_inference import infer_result

                answer = infer_result(self._source_of, module, qualname)
                if self._cache:
                    self._cache.store_answer(question, answer)
            self._inferred[module, qualname] = answer
        return self._inferred[module, qualname]

    def fingerprint(self) -> str:
        """Changes when a package is installed, removed or upgraded, or the interpreter is."""
        environment = self.environment
        watched = [stdlib.typeshed_folder() / "VERSIONS"]
        watched += [folder / "os.py" for folder in environment.stdlib]
        for folder in environment.search_paths:
            names = names_in(folder)
            watched += [folder / name for name in names if name.endswith(_INSTALL_RECORDS)]
        # The interpreter in an overlay of `uv run --with` has a new path on each run.
        stable = replace(environment, interpreter=None)
        state = stable, [(str(path), identity_of(path)) for path in watched]
        return blake2b(ascii(state).encode(), digest_size=16).hexdigest()

    def consulted(self) -> dict[str, Version]:
        """Every file and folder read so far, in that order."""
        return self._disk.consulted

    def version(self, path: str, known: Version | None = None) -> Version:
        """That of an installed file or folder now. It is read unless its stamp is the known one."""
        return self._disk.version(path, known)

    def _source_of(self, module: str) -> tuple[str, Path] | None:
        found = self.find(module)
        return (
            ("\n".join(self.lines(found.source)), found.source) if found and found.source else None
        )

    def _outline(self, path: Path) -> FileFacts:
        digest = self._disk.consult(path)
        if self._cache and (cached := self._cache.load(digest)):
            return cached
        from smellscan.facts.extract import extract  # a scan that hits the cache never needs it

        data = self._disk.read(path)
        if data is None:
            return FileFacts(problem=Problem("syntax", "it cannot be read"))
        facts, _ = extract(data, outline=True)
        if self._cache:
            self._cache.store(content_digest(data), facts)
        return facts

    def _files_of(self, name: str) -> Iterator[tuple[str, Path]]:
        module = self.find(name)
        if module is None:
            return
        yield from ((name, path) for path in (module.source, module.stub) if path)
        if module.folders and name.count(".") < _DEEPEST_PACKAGE:
            # Outside the standard library, `test` can be an API, as `django.test` is.
            tests = ("tests", "test", "idle_test") if module.is_stdlib else ("tests",)
            for child in self.submodules(name):
                if child not in tests:
                    yield from self._files_of(f"{name}.{child}")
