"""Equality saturation on egglog, in rounds."""
