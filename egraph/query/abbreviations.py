"""Writing out the `let`s that would hide a term's properties.

A bound variable is an e-class of its own, and no fact knows it. So in `let a = matrix("A", 9, 9) in dot(a, a)`, `a`
would have no rows and the product no cost. Such a `let` is read as an abbreviation, which keeps the term's DAG.
"""

from __future__ import annotations

from quotient.ir import ops
from quotient.ir.declared import Property
from quotient.ir.expr import HAS_BINDER, UNIQUE, Expr, is_literal, postorder, with_args
from quotient.ir.identities import Scopes
from quotient.rules.model import RuleSet


def expanded(root: Expr, language: RuleSet) -> Expr:
    """Return a term without the `let`s of literals, or of declared sorts that have properties.

    One stays if its value has a `?` or an effect, or if a name would be captured. All stay unless the language has a
    property or a computed cost.
    """
    if not root.flags & HAS_BINDER:
        return root
    described = {sort for op in language.operators if isinstance(op, Property) for sort in op.params or ()}
    if not (described or language.computes_costs):
        return root
    sorts, scopes, done = described.intersection(language.sorts), Scopes(), dict[Expr, Expr]()
    for node in postorder(root):
        done[node] = with_args(node, [done[arg] for arg in node.args])
        if node.op is ops.LET:
            name, value, body = done[node].args
            if (is_literal(value) or value.sort in sorts) and not value.flags & UNIQUE:
                scopes.free_in(done[node])
                if not (scopes.free[name] | scopes.free[value]) & scopes.bound[body]:
                    done[node] = scopes.renamed(body, name, value)
    return done[root]
