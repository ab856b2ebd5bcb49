"""Differential conformance testing for GPU code."""
