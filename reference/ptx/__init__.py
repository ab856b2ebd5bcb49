"""An interpreter for PTX text. It knows nothing of the kernel language."""
