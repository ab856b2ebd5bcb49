"""The kernel language: types, nodes, operation signatures, parser, printer and launch plans."""
