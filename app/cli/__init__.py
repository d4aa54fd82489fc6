"""The `ascend-tiling` command: one module for each of its commands, listed in `main`."""
