"""The driver of one query, the run that it leaves, and the processes in which queries are solved."""
