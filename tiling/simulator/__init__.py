"""Runs kernels on a CPU: a plan's program on NumPy, or Ascend C source against a stand-in header."""

from tiling.simulator.arguments import InOut, Output, Workspace
from tiling.simulator.launch import KernelStopped
from tiling.simulator.running import CompiledKernel, run
from tiling.simulator.simulating import Simulation, simulate

__all__ = ["CompiledKernel", "InOut", "KernelStopped", "Output", "Simulation", "Workspace", "run", "simulate"]
