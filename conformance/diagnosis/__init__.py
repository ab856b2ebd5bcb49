"""Says what went wrong, whose fault it is, and what to do."""
