"""Random PTX from the instruction table: drawing it, working out its answers, writing it, and shrinking it."""
