"""Runs kernels on a CPU: a plan's program on NumPy, or Ascend C source against a stand-in header."""

from tiling.simulator.simulating import Simulation, simulate

__all__ = ["Simulation", "simulate"]
