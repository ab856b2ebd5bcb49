"""Case files, from YAML text to launch plans."""
