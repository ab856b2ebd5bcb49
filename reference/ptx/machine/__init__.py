"""Runs PTX, many lanes at a time, and tells its observers what happens."""
