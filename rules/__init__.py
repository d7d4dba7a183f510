"""The rule language and the shipped rules."""
