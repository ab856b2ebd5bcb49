"""The part of the pytest plugin that is loaded once there is a case to run."""
