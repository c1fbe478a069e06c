"""The whole program: the project, and the libraries that it can import."""

from collections.abc import Sequence
from typing import Any

from smellscan.core.knowledge import Knowledge
from smellscan.environment.libraries import Libraries
from smellscan.program.framework import Framework
from smellscan.program.store.module import Module
from smellscan.program.store.project import Project
from smellscan.program.store.scope import Scope


class Program:
    """What every query starts from. The queries are functions in the modules beside this one."""

    def __init__(
        self,
        project: Project,
        libraries: Libraries,
        knowledge: Knowledge,
        frameworks: Sequence[Framework],
        *,
        deep: bool = False,
    ) -> None:
        self.project = project
        self.libraries = libraries
        self.knowledge = knowledge
        self.frameworks = frameworks
        self.deep = deep
        self.tracker = project.tracker
        self.library_modules: dict[str, Module] = {}  # by path
        self.library_classes: dict[str, Scope | None] = {}  # by full name
        self.evaluators: Any = None  # see `inference.evaluators`
