"""Programs and data: case files, random programs, Hypothesis strategies and reduction."""
