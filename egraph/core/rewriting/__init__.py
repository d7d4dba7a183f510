"""Greedy rewriting of normal forms, before and between rounds of saturation."""
