"""Scores cases by the injected bugs that they catch."""
