"""What is asked of the engine, with which options, and the report of a run. All other packages share these."""
