"""Litmus tests: a few threads, what PTX's memory model lets them see, and a kernel that runs them millions of times."""

OLDEST_TARGET = "sm_75"
