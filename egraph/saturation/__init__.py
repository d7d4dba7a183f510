"""Equality saturation, with the rules running inside egglog. Start reading at `search`.

- `backend` is the only module that speaks to egglog.
- `schema`, `arithmetic`, `compiler` and `program` write the egglog program: its tables and its rules.
- `database` is one e-graph in that program, with a `journal` of all that was done to it.
- `contents` indexes e-nodes that were read out of it, with the help of `cheapest` and `ematching`.
- `forecast` and `schedule` run the rules once within the limits.
- `requests` answers what rules ask of Python, `instances` applies a rule at one match, and `lowerer` lowers new terms.
- `search` repeats all that, with the rules that `active` picks, until it must stop.
- `history` plays a journal again to log its `merges` and to copy its `graph`, for explanations and traces.
- `greedy` takes the place of all this at fast effort when the built-in rules are off.
"""
