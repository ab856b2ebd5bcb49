"""A launch of some code over memory, and the plans that string launches together."""
