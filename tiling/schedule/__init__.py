"""How the work of a graph is cut: its loops, its tiles, and the host function that sizes them."""
