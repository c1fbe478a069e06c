"""pytest and unittest: tests, fixtures, skips and assertions."""
