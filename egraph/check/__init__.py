"""Checking rule files: whether each rule is sound, and whether each test passes."""
