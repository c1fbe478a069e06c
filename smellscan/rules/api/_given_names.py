"""The names that a file does not bind, and is given by whatever runs it."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import PurePosixPath

from smellscan.absence.hosts import HostsTable
from smellscan.dataflow.records import record_of
from smellscan.dataflow.writes.local import key_of, writes_before
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.mock.targets import patched_names
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.calls.graphs import is_imported
from smellscan.program.names.imports import Importable
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.stores import project_stores

_RUNNERS = frozenset({"builtins.exec", "runpy.run_path", "runpy.run_module"})
_INCLUDERS = frozenset({"builtins.exec", "split_settings.tools.include"})


def is_set_from_outside(program: Program, scope: Scope, name: str) -> bool:
    """By a patch, an assignment to this module or the builtins, `gettext`, or a runner of files."""
    module, project = scope.module, program.project
    installers = project.scopes_with("call:install") if name == "_" else ()
    if any("import:gettext" in user.module.facts.index for user in installers):
        return True
    if name in patched_names(program, scope) or any(
        store.scope.path(store.base) == "__builtins__"
        or (type(owner) is Importable and owner.name in ("builtins", module.name))
        for store in project_stores(program, name)
        for owner in type_of(program, store.scope, store.base)
    ):
        return True
    keys = ["call:exec", "call:run_path", "call:run_module"]
    keys += ["call:include"] * bool(project.paths_with("import:split_settings"))
    runners = (
        runner
        for runner in chain(*map(project.scopes_with, keys))
        if runner.module is not module and (module.is_test or not runner.module.is_test)
    )
    is_given = any(
        name in _given_by(program, runner) or _is_shared(program, runner, module, name)
        for runner in runners
    )
    return is_given and not is_imported(program, module)


def _given_by(program: Program, runner: Scope) -> Iterator[object]:
    """The keys of the namespaces in which a scope runs other code."""
    for call_id, call in runner.calls():
        namespace = runner.argument(call, 1, "init_globals")
        if namespace != NONE and _RUNNERS & dotted_names(program, runner, call_id):
            record = record_of(program, runner, namespace)
            yield from record.keys if record else ()
            yield from (key_of(program, each) for each in writes_before(program, runner, namespace))


def _is_shared(program: Program, runner: Scope, module: Module, name: str) -> bool:
    """Whether a scope runs a file among its own names, and it or another such file binds one."""
    if "text:__main__" in module.facts.index or not any(
        runner.last_name(runner.argument(call, 1)) in ("", "globals", "locals", "vars")
        and _INCLUDERS & dotted_names(program, runner, call_id)
        for call_id, call in runner.calls_named("exec", "include")
    ):
        return False
    path, top = PurePosixPath(module.path), runner.module.scope
    texts = (str(text.value) for scope in {runner, top} for _, text in scope.every(v.Const))
    mentioned = {part for text in texts for part in PurePosixPath(text).parts}
    if mentioned.isdisjoint((path.name, path.parent.name)):
        return False
    others = (
        other.scope
        for file in map(PurePosixPath, program.project.files())
        if file != path and file.suffix == ".py" and not mentioned.isdisjoint(file.parts[-2:])
        if (other := program.project.module(str(file)))
    )
    return any(name in scope.body.bindings for scope in chain((runner, top), others))


def is_given_by_host(program: Program, module: Module, name: str) -> bool:
    """Whether the `hosts` table, or a stub of builtins, promises a name to a file."""
    keys = ("", *(module.facts.notebook.metadata if module.facts.notebook else ()))
    hosts = (
        host
        for host in program.knowledge.load(HostsTable).hosts
        if host.metadata in keys and any(fnmatchcase(name, glob) for glob in host.names)
    )
    is_hosted = any(PurePosixPath(module.path).match(glob) for host in hosts for glob in host.files)
    return (is_hosted and not is_imported(program, module)) or _is_declared_as_builtin(
        program, module, name
    )


def _is_declared_as_builtin(program: Program, module: Module, name: str) -> bool:
    """A `__builtins__.pyi` tells type checkers which names a loader gives to the files below it."""
    paths = (str(folder / "__builtins__.pyi") for folder in PurePosixPath(module.path).parents)
    stubs = filter(None, map(program.project.module, paths))
    return any(name in stub.scope.body.bindings for stub in stubs)
