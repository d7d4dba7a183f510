"""One module for each command, imported only when that command is run.

A module has `configure(parser)`, which adds its arguments, and `run(args)`, which returns a `Status`.
"""

COMMANDS = {
    "simplify": "print the cheapest expression found equal to EXPR",
    "prove": "decide a claim: print true, false or unknown",
    "trace": "show what each rule did to EXPR, step by step",
    "explain": "show the steps from EXPR to its result, or to OTHER",
    "why-not": "tell why RULE did not fire on EXPR",
    "debug": "step through the run of EXPR, and look into it",
    "graph": "draw the e-graph of EXPR, or write a page that steps through its run",
    "rules": "list and search the loaded rules",
    "check": "verify rules with Z3 and run their tests",
    "suggest": "print a general, verified rule that turns EXPR into GOAL",
    "lsp": "serve an editor: errors, counterexamples, hover and completion in .rules files",
    "extract": "find the cheapest terms of an e-graph in the egraph-serialize format",
    "shapes": "check that shapes fit; broadcast or reshape them",
}
