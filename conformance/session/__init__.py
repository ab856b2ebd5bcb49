"""One stream of typed events, from which every command and report is made."""
