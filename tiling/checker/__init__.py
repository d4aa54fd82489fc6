"""Judges a flat big/small-core tiling by arithmetic on its fields."""
