"""Evaluate programs with the rules beside this file: python examples/lambda_calculus.py

The two functions are the external operators of those rules, so this is also the file to give to `--functions`.
"""

from pathlib import Path

import quotient as q


def count_primes(name: str) -> int:
    return len(name) - len(name.rstrip("'"))


def with_primes(name: str, count: int) -> str:
    return name.rstrip("'") + "'" * count


TWICE = 'lam("f", lam("x", app(var("f"), app(var("f"), var("x")))))'
SUCCESSOR = 'lam("y", add(var("y"), num(1)))'
FIBONACCI = """fix(lam("fib", lam("n",
    cond(eq(var("n"), num(0)), num(0), cond(eq(var("n"), num(1)), num(1),
    add(app(var("fib"), add(var("n"), num(-1))), app(var("fib"), add(var("n"), num(-2)))))))))"""
PROGRAMS = {
    "a function that returns the free x": 'app(lam("y", lam("x", var("y"))), var("x"))',
    "the successor, twice twice twice": f"app({TWICE}, app({TWICE}, app({TWICE}, {SUCCESSOR})))",
    "fib 4": f"app({FIBONACCI}, num(4))",
}

if __name__ == "__main__":
    rules = q.load_rules(Path(__file__).with_suffix(".rules"), functions=globals())
    for title, program in PROGRAMS.items():
        print(f"{title}\n  = {q.simplify(program, rules=rules, max_nodes=1_000)}")  # recursion never saturates
