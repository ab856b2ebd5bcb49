"""Observers of the machine's events. Each notes the hazards of one kind."""
