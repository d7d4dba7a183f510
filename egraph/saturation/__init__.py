"""Equality saturation, with the rules running inside egglog.

Each module builds on those before it:

- `backend` is the only one that speaks to egglog.
- `schema`, `arithmetic`, `compiler` and `program` write the egglog program: its tables and its rules.
- `database` is one e-graph in that program, with a `journal` of all that was done to it; `contents` is read from it.
- `forecast` and `schedule` run the rules once within the limits.
- `requests` answers what rules ask of the prover, and `descent` lowers new terms.
- `search` repeats all that, with the `rules` that the effort calls for, until it must stop.
- `history` plays a journal again with a log, for explanations and traces.
"""
