"""Random languages with facts and premises, and an e-graph simple enough to serve as the reference for them.

A term is a tuple of an operator and its arguments, a variable is a string, and a literal an int. Every generated rule
is monotone and adds at most one new node, of a kind that nothing matches, so all orders of work reach one fixed point.
"""

from itertools import product

HEADER = """
sort T
op k(int) -> T
op f(T) -> T
op g(T, T) -> T
op c(T, T) -> T commutative
op out(int) -> T
property p(T)
property r(T, T)
property has(T, int)
property low(T) -> int merge min
"""
ARITY = {"f": 1, "g": 2, "c": 2}


def text(term):
    return f"{term[0]}({', '.join(map(text, term[1:]))})" if isinstance(term, tuple) else str(term)


def variables(*terms):
    found = [v for term in terms for v in (variables(*term[1:]) if isinstance(term, tuple) else [term])]
    return list(dict.fromkeys(v for v in found if isinstance(v, str)))


def random_term(rng, depth, leaves):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(leaves)
    op = rng.choice(list(ARITY))
    return (op, *[random_term(rng, depth - 1, leaves) for _ in range(ARITY[op])])


def random_statement(rng):
    """Return the kind of a statement, its patterns, its clauses and its result."""
    leaves = ["x", "y", "z", "x", "y", ("k", "$a"), ("k", "$b"), ("k", 1)]
    kind = rng.choice(["rule", "rule", "p", "r", "has", "low"])
    patterns = [random_term(rng, rng.choice([0, 1, 1, 2]), leaves) for _ in range(1 + (kind == "r"))]
    bound, clauses = variables(*patterns), []

    def split():
        return [v for v in bound if v[0] != "$"], [v for v in bound if v[0] == "$"]

    for _ in range(rng.choice([0, 1, 1, 2]) + (kind == "rule")):
        terms, numbers = split()
        one, other = (rng.choice([*terms, *terms, "_u", "_w"]) for _ in range(2))
        options = [("p", one), ("r", one, other), ("has", one, rng.choice([*numbers, "$_n"]))]
        if terms:
            pattern = random_term(rng, 1, [*leaves, "_u"])
            options += [("is", rng.choice(terms), pattern if isinstance(pattern, tuple) else ("f", pattern))] * 2
            options += [("low<", rng.choice(terms), rng.randrange(4))]
        options += [("<", rng.choice(numbers), rng.choice([*numbers, 2]))] if numbers else []
        clauses.append(clause := rng.choice(options))
        bound = list(dict.fromkeys([*bound, *variables(*clause[1:])]))
    terms, numbers = split()
    number = rng.choice([*numbers, rng.randrange(4)])
    if kind == "rule":
        return kind, patterns, clauses, rng.choice([*[t for t in terms if t != patterns[0]], ("out", number)])
    return (
        kind,
        patterns,
        clauses,
        ("low+", rng.choice(terms)) if kind == "low" and terms and rng.random() < 0.5 else number,
    )


def statement_text(number, kind, patterns, clauses, result):
    forms = {"is": "{} is {}", "low<": "low({}) < {}", "<": "{} < {}"}
    guard = " and ".join(forms[c[0]].format(*map(text, c[1:])) if c[0] in forms else text(c) for c in clauses)
    if kind == "rule":
        head = f"rule r{number}: {text(patterns[0])} => {text(result)}"
    elif kind == "low":
        head = f"fact low({text(patterns[0])}) = {f'low({result[1]}) + 1' if isinstance(result, tuple) else result}"
    else:
        head = f"fact {text((kind, *patterns, *[result] * (kind == 'has')))}"
    return f"{head} if {guard}" if guard else head


class NaiveEGraph:
    """An e-class is a string, and a literal stands for itself."""

    def __init__(self):
        self.nodes, self.leaders, self.rows, self.low = {}, {}, set(), {}

    def find(self, owner):
        while owner in self.leaders:
            owner = self.leaders[owner]
        return owner

    def add(self, term, bindings=()):
        if not isinstance(term, tuple):
            return self.find(bindings[term]) if term in bindings else term
        key = self.key(term[0], *[self.add(arg, bindings) for arg in term[1:]])
        return self.find(self.nodes.setdefault(key, f"e{len(self.nodes)}-{len(self.leaders)}"))

    def key(self, op, *args):
        args = map(self.find, args)
        return (op, *(sorted(args) if op == "c" else args))

    def union(self, first, second):
        if self.find(first) != self.find(second):
            self.leaders[self.find(first)] = self.find(second)

    def rebuild(self):
        merges = -1
        while merges != len(self.leaders):
            merges, old, self.nodes = len(self.leaders), self.nodes, {}
            for key, owner in old.items():
                self.union(self.nodes.setdefault(self.key(*key), owner), owner)
        self.rows = {self.key(*row) for row in self.rows}
        self.low = {self.find(owner): value for owner, value in sorted(self.low.items(), key=lambda item: -item[1])}

    def match(self, pattern, owner, bindings):
        if isinstance(pattern, tuple):
            for (op, *args), own in self.nodes.items():
                if op == pattern[0] and self.find(own) == owner:
                    for order in [args, args[::-1]] if op == "c" else [args]:
                        yield from self.match_all(pattern[1:], order, bindings)
        elif owner == (bindings.get(pattern, owner) if isinstance(pattern, str) else pattern):
            yield {**bindings, pattern: owner} if isinstance(pattern, str) else bindings

    def match_all(self, patterns, owners, bindings):
        found = [bindings]
        for pattern, owner in zip(patterns, owners, strict=True):
            found = [new for old in found for new in self.match(pattern, owner, old)]
        return found

    def meet(self, clause, bindings):
        kind, first, *others = clause
        if kind == "is":
            return list(self.match(others[0], bindings[first], bindings))
        if kind in ("<", "low<"):
            value = bindings[first] if kind == "<" else self.low.get(bindings[first], 99)
            return [bindings] * (value < bindings.get(others[0], others[0]))
        return [new for row in self.rows if row[0] == kind for new in self.match_all(clause[1:], row[1:], bindings)]

    def matches(self, patterns, clauses):
        for owners in product(sorted({*map(self.find, self.nodes.values())}), repeat=len(patterns)):
            found = self.match_all(patterns, owners, {})
            for clause in clauses:
                found = [new for old in found for new in self.meet(clause, old)]
            yield from ((owners, bindings) for bindings in found)

    def saturate(self, statements):
        state = None
        while state != (state := (len(self.nodes), len(self.leaders), set(self.rows), dict(self.low))):
            for kind, patterns, clauses, result in statements:
                for owners, bindings in list(self.matches(patterns, clauses)):
                    if kind == "rule":
                        self.union(owners[0], self.add(result, bindings))
                    elif kind != "low":
                        self.rows.add((kind, *owners, *[bindings.get(result, result)] * (kind == "has")))
                    elif not isinstance(result, tuple) or bindings[result[1]] in self.low:
                        is_read = isinstance(result, tuple)
                        value = self.low[bindings[result[1]]] + 1 if is_read else bindings.get(result, result)
                        self.low[owners[0]] = min(value, self.low.get(owners[0], value))
                self.rebuild()
