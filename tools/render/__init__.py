"""Drawing with rich. Import it only where something is drawn: rich is slow to load."""
