"""Each use of a mock with a spec is reported exactly if it fails with the real mock."""

from support import LIBRARIES, places, scan_project, write_project
from truth import assert_agrees

SERVICE = """
class Gateway:
    limit = 3

    def refund(self, order, cents=0):
        return order

def send(to, text):
    return to
"""
HEAD = """
from unittest.mock import MagicMock, Mock, create_autospec, patch

import service
from service import Gateway, send
"""
MOCKS = [
    "Mock()", "Mock(spec=Gateway)", "MagicMock(Gateway)", "Mock(spec_set=Gateway)",
    "Mock(spec=Gateway())", "Mock(spec=Gateway, extra=1, cancel=1)", "create_autospec(Gateway)",
    "create_autospec(Gateway)()", "create_autospec(Gateway, instance=True)",
    "create_autospec(Gateway).return_value", "Mock(spec=Gateway).return_value",
    "create_autospec(Gateway, return_value=Mock())()",
]  # fmt: skip
USES = [".limit", ".cancel", ".call_count", ".refund(1)", ".refund()", ".refund(1, amount=2)"]
OTHERS = [
    "Mock(spec_set=Gateway).limit = 1",
    "Mock(spec_set=Gateway).fee = 1",
    "made = Mock(spec=Gateway); made.added = 1; made.added",
    "made = create_autospec(Gateway); made.refund = Mock(); made.refund()",
    "Mock(spec=service).send",
    "Mock(spec=service).receive",
    "create_autospec(send)(1, 2)",
    "create_autospec(send)(1)",
    "with patch('service.send', autospec=True) as sent: sent(1)",
    "with patch('service.send') as sent: sent(1)",
    "with patch('service.Gateway', autospec=True) as made: made.return_value.cancel",
    "with patch('service.Gateway', spec=True) as made: made.cancel",
    "with patch.object(Gateway, 'refund', autospec=True) as refund: refund(1, 2)",
    "with patch.object(Gateway, 'refund', autospec=True) as refund: refund(1)",
]


def test_members_and_calls(tmp_path):
    write_project(tmp_path, {"service.py": SERVICE})
    uses = [mock + use for mock in MOCKS for use in USES]
    assert_agrees(tmp_path / "test_service.py", HEAD, [*uses, *OTHERS], LIBRARIES)


def test_specs_come_through_fixtures_decorators_and_set_up(tmp_path):
    files = {
        "service.py": SERVICE,
        "conftest.py": """
            from unittest.mock import Mock
            import pytest
            from service import Gateway

            @pytest.fixture
            def gateway():
                yield Mock(spec=Gateway)
        """,
        "test_service.py": """
            from unittest.mock import Mock, patch
            from service import Gateway

            @patch("service.send")
            @patch("service.Gateway", autospec=True)
            def test_decorated(made, sent, gateway):
                made.return_value.cancel.return_value = 1
                sent.cancel()
                gateway.cancel()

            class TestSetUp:
                def setup_method(self):
                    self.gateway = Mock(spec=Gateway)

                def test_it(self):
                    self.gateway.cancel()
        """,
    }
    result = scan_project(write_project(tmp_path, files), ["unknown-member"])
    assert [line for _, line, _ in places(result)] == [7, 9, 16]
