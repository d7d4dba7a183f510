"""The language server for `.rules` files, and their TextMate grammar."""
