"""The built-in backends. Each module here lists its descriptors in `BACKENDS`, and is found without being named."""
