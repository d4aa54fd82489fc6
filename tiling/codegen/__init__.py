"""Prints kernel programs as Ascend C or as C."""
