"""Fuzz campaigns and their findings."""
