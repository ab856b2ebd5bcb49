"""Supervised processes, and the runs that use them."""
