"""Lowering of kernels to PTX and to C dialects."""
