"""Random programs and their reduction."""
