"""The big/small-core split of a flat tensor: its arithmetic, its replay in closed form, and its repair."""
