"""One module for each command, imported only when that command is run.

A module has `configure(parser)`, which adds its arguments, and `run(args)`, which returns a `Status`.
"""

COMMANDS = {
    "simplify": "print the cheapest expression found equal to EXPR",
    "prove": "decide a claim: print true, false or unknown",
    "explain": "show the steps from EXPR to its result, or to OTHER",
    "graph": "draw the e-graph of EXPR, or write a page that steps through its run",
    "check": "verify rules with Z3 and run their tests",
    "extract": "find the cheapest terms of an e-graph in the egraph-serialize format",
    "shapes": "check that shapes fit; broadcast or reshape them",
}
