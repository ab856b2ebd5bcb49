"""Deciding whether what happened is allowed, and whose fault it is if not."""
