"""Bugs injected on purpose, to show that the suites can fail."""
