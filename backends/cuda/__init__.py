"""NVIDIA's compilers and driver."""
