"""Kernels that try the forms of the instruction table, for the `isa` suite and for sweeps."""

TARGET = "sm_90"
