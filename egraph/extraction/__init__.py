"""Choosing the cheapest terms of an e-graph, whether it comes from a run or from a file."""
