"""Suggesting a general, verified rule from one example."""
