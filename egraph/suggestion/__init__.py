"""Suggesting a general, verified rule from one example. Start reading at `search`, and go on to `generalise`.

- `example` is the pair of terms with their facts, and asks the engine whether a rule applies there.
- `drafts` are rules on their way. `subterms`, `literals`, `sums`, `operands` and `choices` propose more general ones,
  with the `formulas` that compute their constants.
- `points` samples a draft's variables, and `guards` learns from those which `clauses` make it right.
- `writing` makes the text of the `.rules` file.
- `cheaper` finds a goal if none is given, with `enumeration`, `deduction` and `specification`.
"""
