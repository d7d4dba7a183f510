"""Equality saturation, with the rules running inside egglog. Start reading at `search`.

- `backend` is the only module that speaks to egglog.
- `schema`, `arithmetic`, `compiler` and `program` write the egglog program: its tables and its rules.
- `literals` gives each literal its code there, and `properties` has the tables that hold properties.
- `database` is one e-graph in that program, with a `journal` of all that was done to it.
- `rows` turns terms into its rows, and `pool` keeps emptied engines for the next query.
- `reading` reads e-nodes out of it, and `contents` indexes them, with the help of `cheapest` and `ematching`.
- `forecast` and `schedule` run the rules once within the limits, and `backoff` bans those that match most.
- `requests` answers what rules ask of Python, `instances` applies a rule at one match, and `lowerer` lowers new terms.
- `analysis` runs the facts, `calls` computes with rationals, strings and external operators, and `costs` extracts under
  computed costs.
- `search` repeats all that, with the rules that `active` picks, until it must stop. `best` keeps its cheapest terms.
- `history` plays a journal again to log its `merges` and to copy its `graph`, for explanations and traces.
- `stated` tells there which fact gave each value, and `unmet` why a rule's premise does not hold.
- `greedy` takes the place of all this at fast effort when the built-in rules are off.
"""
