"""Suggesting a general, verified rule from one example. Start reading at `generalise`.

- `example` is the pair of terms with their facts, and asks the engine whether a rule gets from one to the other.
- `cheaper` finds the second term if none is given.
- `drafts` are rules on their way, and `subterms`, `literals` and `sums` propose more general ones.
- `points` samples a draft's variables, and `guards` learns from those points where the draft is right.
- `writing` makes the text of the `.rules` file.
"""
