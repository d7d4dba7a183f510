"""Rules compiled for the normal form: matchers, guards and right sides."""
