"""Writes the kernel program for a schedule: one walk over tiles, which owns queues, copies and tails."""
