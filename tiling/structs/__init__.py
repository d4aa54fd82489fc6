"""Tiling structs: their layout, the header reader, dumps of their bytes, and users' field names."""
