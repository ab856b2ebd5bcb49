"""The `pipe:COMMAND` backend, and the JSON form of kernels and cases that it shares with `lanediff export`."""
