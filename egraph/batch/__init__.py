"""Many queries, answered in order, in this process or in several."""
