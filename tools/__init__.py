"""The command line and its rendering."""
