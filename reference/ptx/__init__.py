"""An interpreter for PTX text. It knows nothing of the kernel language.

Each package uses only those before it: `syntax` reads the text, `isa` says what each instruction means, `machine` runs
them, and `checks` watch it do so. `interpreter` puts them together.
"""
