"""Decides whether what happened is allowed."""
