"""The kernel program: what an operator describes once, and the simulator and generators read."""
