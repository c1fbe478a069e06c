"""Patterns are compiled late, so a wrong one would otherwise show only in some user's scan."""

import re
import sys

import pytest

from smellscan.core.patterns import Deferred, regex
from smellscan.engine.run.catalogue import catalogue


def test_a_pattern_is_compiled_with_its_flags_on_first_use():
    assert regex("a+", re.IGNORECASE).findall("bAa") == ["Aa"]
    wrong = regex("(")
    with pytest.raises(re.error):
        wrong.search("")


def test_every_deferred_pattern_compiles():
    catalogue()
    modules = [one for name, one in sys.modules.items() if name.startswith("smellscan.")]
    patterns = [one for module in modules for one in vars(module).values() if type(one) is Deferred]
    assert len([one.pattern for one in patterns]) > 100
