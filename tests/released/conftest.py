# Its case files are data for the tests here. `pytest tests/released` would otherwise run them as tests of their own.
collect_ignore = ["format-1"]
