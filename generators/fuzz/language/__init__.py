"""Random programs in the kernel language: how they are drawn, reduced, and written out as case files."""
