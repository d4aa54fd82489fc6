"""What an operator computes: a graph of functions over its inputs, apart from cores and UB."""
