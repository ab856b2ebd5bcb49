"""Lowering and execution: emitters, toolchains, devices and injected faults."""
