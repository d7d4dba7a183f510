"""Expressions: their operators, text and meaning."""
