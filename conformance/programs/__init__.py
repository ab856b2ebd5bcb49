"""Runs a whole CUDA program with no GPU.

The program is linked to a generated stand-in for the CUDA runtime (`glue`), which sends each call to this process
(`peer`). The table in `calls` answers it, over the state in `runtime`. Work is done when it is enqueued, and `streams`,
`conflicts` and `guards` find where a GPU, which may do it later, could give another result.
"""
