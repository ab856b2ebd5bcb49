"""Kernels that try the forms of the instruction table, for the `isa` suite and for sweeps."""

TARGET = "sm_90"
MATRIX_TARGET = "sm_90a"
