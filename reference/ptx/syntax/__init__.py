"""From PTX text to functions and their instructions."""
