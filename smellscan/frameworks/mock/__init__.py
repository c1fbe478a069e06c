"""unittest.mock, pytest-mock and monkeypatch."""
