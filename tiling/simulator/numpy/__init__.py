"""The NumPy engine, which interprets a kernel program."""
