"""Launches a user's own kernel from Python, with every check."""
