"""The replies of openai and anthropic, which keep whatever fields the server sends.

The SDK is generated from its own service's schema, so only another server sends other fields.
"""

from msgspec.structs import replace

from smellscan.absence.library_search import package_of
from smellscan.facts import values as v
from smellscan.frameworks.pydantic.model import MODEL as PYDANTIC
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.actuals import WrittenArguments
from smellscan.program.types.makers import ClassMaker
from smellscan.program.types.model import Arguments, Evaluator, Function, Instance, Type
from smellscan.program.types.results import applicable, function_result

_PACKAGES = ("openai", "anthropic")
_CLIENTS = ("OpenAI", "Anthropic", "Client")
_OTHER_CLIENTS = ("AzureOpenAI", "AnthropicBedrock", "AnthropicVertex", "AnthropicFoundry")
_REQUESTS = ("create", "parse", "stream", "with_options", "copy")
_REDIRECTING = ("base_url", "default_headers", "extra_headers", "extra_body")
_BORROWERS = ("litellm", "langchain_openai")  # they hand out the SDK's classes for any server


class Replies(ClassMaker):
    """What the SDKs' own classes hold."""

    roots = tuple(f"{package}.BaseModel" for package in _PACKAGES)
    is_schema = True

    def result(self, types: Evaluator, function: Function, arguments: Arguments) -> Type | None:
        """`stream=True` decides the overload, whatever is known of the other arguments."""
        stream = arguments.given(None, "stream") if len(function.scopes) > 1 else None
        is_literal = stream and all(type(at) is Instance and at.literal is True for at in stream)
        if len(function.scopes) < 2 or arguments.written is None or (stream and not is_literal):
            return None
        actuals = WrittenArguments(types, *arguments.written)
        first = tuple(applicable(types.program, function, actuals)[:1])
        if not stream:  # a request that lacks an argument still shows which reply is expected
            first = () if first or function.scopes[0].name != "create" else function.scopes[:1]
        return function_result(types, replace(function, scopes=first), actuals) if first else None

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """Any data, if the project may talk to a server that is only compatible."""
        package = package_of(cls)
        is_own = package in _PACKAGES and not _may_use_other_server(program, package)
        return not is_own and PYDANTIC.may_add(program, cls, name, is_called=is_called)


@query(on_cycle=True)
def _may_use_other_server(program: Program, package: str) -> bool:
    project = program.project
    signs = [f"text:{package.upper()}_BASE_URL", *("import:" + name for name in _BORROWERS)]
    if any(map(project.paths_with, signs)):
        return True
    for scope in project.scopes_with("store:base_url"):
        targets = (store.target for store in scope.body.stores)
        if any(scope.path(target) == f"{package}.base_url" for target in targets):
            return True
    makers = [prefix + name for name in (*_CLIENTS, *_OTHER_CLIENTS) for prefix in ("", "Async")]
    is_made = False
    for name in (*makers, *_REQUESTS):
        for scope in project.scopes_with("call:" + name):
            for call_id, call in scope.calls_named(name):
                words = {word.name for _, word in scope.each(call.keywords, v.Keyword)}
                is_other = (
                    name.endswith(_OTHER_CLIENTS)
                    or not words.isdisjoint(_REDIRECTING)
                    or (name in makers and "" in words)
                )
                if (is_other or name in makers) and any(
                    dotted.startswith(package + ".")
                    for dotted in dotted_names(program, scope, call_id)
                ):
                    is_made = True
                    if is_other:
                        return True
    return not is_made  # then the client comes from elsewhere


MODEL = Replies()
