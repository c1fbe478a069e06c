"""Listings that stop before the last page."""

from collections.abc import Iterator

from smellscan.conventions.lexicon import Lexicon
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._aws_pages import first_pages, token_of
from smellscan.rules.reliability._code import has_loop, scopes_calling
from smellscan.rules.reliability._knowledge import Reliability
from smellscan.rules.reliability._short_pages import short_page_stops
from smellscan.rules.wording import named


class Spared(Reason):
    """See the rule's page."""

    ONE_PAGE = "one-page"


class IncompletePagination(ProgramRule):
    """Looks for a next-page marker that the code could have followed and does not."""

    name = "incomplete-pagination"
    family = "reliability"
    level = Level.WARNING
    tables = (Reliability, Lexicon)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Check each boto3 listing and each paging loop."""
        for scope, call_id, paging, level in first_pages(program, module):
            if level is None:
                yield self.exempt(Spared.ONE_PAGE, scope.head(call_id))
                continue
            token = token_of(paging)
            yield self.finding(
                f"{named(scope)} reads only the first page of `{paging.method}`, so any further "
                "items are silently left out",
                scope.head(call_id),
                level=None if level is Level.WARNING else level,
                evidence=[
                    Evidence(f"the reply has `{token}` when more follow, and nothing reads it")
                ],
                help=f'loop over `get_paginator("{paging.method}").paginate(...)` of the client',
                subject=paging.method,
            )
        for scope in filter(has_loop, scopes_calling(module, "len")):
            for stop in short_page_stops(program, scope):
                yield self.finding(
                    f"{named(scope)} stops at a short page although the reply has `{stop.marker}`, "
                    "so it loses the rest when the server sends fewer items than asked for",
                    scope.head(stop.test),
                    level=Level.NOTE,
                    evidence=[Evidence("the reply's next-page marker", stop.marker_location)],
                    help=f"remove this test, and go on until `{stop.marker}` says there is no more",
                    subject=stop.marker,
                )
