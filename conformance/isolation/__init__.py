"""Supervised processes, in which a compiler, a device or a plug-in may crash or hang."""
