"""Turns a user's CUDA C++ file into PTX. `compile.py` is the way in."""
