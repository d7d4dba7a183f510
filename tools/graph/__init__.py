"""A run's e-graph as a picture: Graphviz's language, and a page that steps through the run."""
