"""What the editor says of the language's own words."""

KEYWORDS = {
    "rule": "`rule NAME: left => right if GUARD`: wherever `left` matches and the guard is proved, it equals `right`.",
    "eager": "Lowering applies an `eager rule` whenever it matches, even if the result costs more.",
    "late": "Lowering applies a `late rule` in its finishing pass, when the result is cheaper.",
    "uphill": "Only max effort runs an `uphill rule`, in saturation.",
    "replacing": "Once a `replacing rule` has fired, the top of its left side is no longer matched or extracted.",
    "dual": "`dual NAME: swap min with max`: the last `rule` above, with some operators or literals swapped.",
    "swap": "`swap a with b, c with d`: in a dual, each of a pair takes the other's place.",
    "with": "`swap a with b`: the two are operators with one signature, or literals.",
    "test": "`test a => b` or `test a stays`: a query and its result, which `quotient check` runs.",
    "stays": "The test passes if nothing cheaper is found.",
    "assuming": "`assuming FACT, FACT`: what the test takes as true.",
    "by": "`by RULE`: that rule must fire, and show the two sides equal with no other rule loaded.",
    "sort": "`sort NAME` declares a sort, whose terms come from operators.",
    "op": "`op name(int, int) -> int` declares an operator. `= EXPRESSION` defines it over named parameters.",
    "cost": "The node's own cost: a number, or an expression over the named parameters. The default is 1.",
    "commutative": "The operator's two arguments match in either order.",
    "impure": "The operator's terms are never merged, dropped, duplicated or reordered.",
    "external": "A Python function, which the caller supplies, computes the operator on literals.",
    "property": "`property rows(Matrix) -> int` declares a value on e-classes. Without a sort it is a relation.",
    "merge": "`merge min` or `merge max`: which of a property's values counts. Without it, two are an error.",
    "fact": "`fact rows(PATTERN) = value if GUARD` gives a property its value wherever the pattern matches.",
    "include": '`include "common.rules"` reads a file in place, by a path relative to this one.',
    "if": "A guard, which passes only where it is proved.",
    "unless": "Holds the rule back where this guard is proved. It is unsound in general.",
    "is": "`x is PATTERN` holds if the e-class of `x` has a match, and binds the pattern's new variables.",
    "and": "`a and b` evaluates `b` only if `a` is true.",
    "or": "`a or b` evaluates `b` only if `a` is false.",
    "not": "`not a` is true where `a` is false.",
    "let": "`let x = e in body` evaluates `e`, then `body` with `x` bound to it.",
    "in": "`let x = e in body`: `x` is in scope in `body`, and not in `e`.",
    "lambda": "`lambda x, y: body` is a function, which extends as far to the right as it can.",
}

SYMBOLS = {
    "=>": "The left side is matched, and equals the right.",
    "<=>": "The two sides are equal, and each is matched.",
    "?": "A dimension that is unknown until run time, and at least 0. No two are known to be equal.",
}

FUNCTIONS = {
    "floordiv": "The quotient, rounded down: `a // b`.",
    "floormod": "The remainder of a quotient that is rounded down: `a % b`. It has the sign of the divisor.",
    "truncdiv": "The quotient, rounded toward zero as in C.",
    "truncmod": "The remainder of `truncdiv`. It has the sign of the dividend.",
    "eucdiv": "The quotient whose remainder is at least 0.",
    "eucmod": "The remainder of `eucdiv`, which is at least 0.",
    "ceildiv": "The quotient, rounded up.",
    "min": "The lesser of two numbers.",
    "max": "The greater of two numbers.",
    "abs": "The absolute value.",
    "select": "`select(c, a, b)` is `a` if `c` holds, and otherwise `b`. Only that one is evaluated.",
    "known": "In guards only: the argument equals a term with no `?` and nothing impure.",
    "mark": '`mark("name", e)` has the value of `e`, and a name.',
    "any": "`any()` is `?`, which cannot stand in a rule.",
}

SORTS = {
    "int": "The mathematical integers: nothing wraps.",
    "bool": "`True` and `False`, which are not integers.",
    "rational": "Exact fractions, such as `3` and `-1/2`.",
    "string": "Text in double quotes, which `==` and `!=` compare.",
    "tuple": "`(a, b)`, whose fields are `t[0]` and `t[1]`.",
    "function": "A `lambda`, or a variable that is called.",
    "none": "The sort of `None`.",
}
