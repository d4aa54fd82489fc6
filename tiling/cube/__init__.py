"""Matrix products on the cube unit: their tiling, its rules, its cost and its choice."""
