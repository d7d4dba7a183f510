"""Reading e-nodes out of egglog: all of them, or just those of the cheapest terms.

To read a row takes far longer than egglog takes to make it. So from a large e-graph, egglog first copies the nodes that
attain the least scores below some roots into tables of their own, and only those are read.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from quotient.ir.expr import Expr
from quotient.saturation.backend import SUBSUMED
from quotient.saturation.cheapest import ENode
from quotient.saturation.contents import Contents
from quotient.saturation.database import Database
from quotient.saturation.schema import LITERAL_ROWS, UNIT

_EXACT_SCORE = UNIT << 12  # in a dearer tree, what breaks ties could add up to a cost


def read_whole(database: Database, preferred: Container[Expr] = (), tables: Sequence[str] = ()) -> Contents:
    """Read the whole e-graph, and the rows of some other tables."""
    return _read(database, "", preferred, tables)


def read_cheapest(
    database: Database,
    terms: Sequence[Expr],
    preferred: Container[Expr] = (),
    asked: Sequence[str] = (),
    whole: bool = False,
    others: Sequence[str] = (),
) -> Contents:
    """Read at least the cheapest terms of some added terms, and of the e-classes that requests are about.

    The terms' e-classes are the `roots` of the contents. With the `whole` come the rows of `others`.
    """
    if asked and not (whole or database.is_small):
        database.analyse("score")
    is_whole = whole or database.is_small or max(map(database.score, terms), default=0) >= _EXACT_SCORE
    contents = None if is_whole else _extracted(database, terms, preferred, asked)
    contents = contents or read_whole(database, preferred, [*asked, *others, "Term"])
    owners = {row[0]: row[1] for row in contents.tables["Term"]}
    contents.roots = [owners[database.numbers[term]] for term in terms]
    return contents


def least_cost(database: Database, term: Expr) -> int | None:
    """Return the least cost in an added term's e-class, unless it is too great for the score to tell."""
    score = database.score(term)
    return score // UNIT if score < _EXACT_SCORE else None


def _extracted(
    database: Database, terms: Sequence[Expr], preferred: Container[Expr], asked: Sequence[str]
) -> Contents | None:
    """Read just the nodes that attain the scores. Return None if replacing rules have left an e-class none."""
    engine = database.engine
    engine.load("WantedTerms", [(database.numbers[term], 0) for term in dict.fromkeys(terms)])
    engine.run_in_turn(["next-epoch", "want-terms", *[f"want-{name}" for name in asked]])
    database.analyse("best")
    contents = _read(
        database, "Best", preferred, [*asked, "Term", *["Wanted", "Filler"] * database.program.schema.replaces]
    )
    database.discard("best")
    engine.run_in_turn([f"wipe-{name}" for name in engine.sizes() if name.startswith(("Best", "Wanted"))])
    wanted = set(contents.tables.get("Wanted", ())).difference(contents.tables.get("Filler", ()))
    return contents if all(row[0] in contents.best for row in wanted) else None


def _read(database: Database, prefix: str, preferred: Container[Expr], others: Sequence[str]) -> Contents:
    """Read the tables of nodes or, with the prefix `Best`, those into which extraction has copied some."""
    tables, properties = database.tables, {} if prefix else database.program.properties
    replaceable = tables if database.program.schema.replaces and not prefix else []
    names = [*LITERAL_ROWS, *[prefix + name for name in ("Given", *[table.name for table in tables])], *others]
    names += [*[SUBSUMED + table.name for table in replaceable], *[table.name for table in properties.values()]]
    read = database.engine.read(names)
    replaced = {ENode(t.sample, row[-1], row[:-1]) for t in replaceable for row in read[SUBSUMED + t.name]}
    contents = Contents(database.rows.enodes(read, tables, prefix), preferred, not prefix, replaced)
    contents.tables, contents.given = read, database.numbers
    contents.stated = {op: [row[:-1] for row in read[table.name]] for op, table in properties.items()}
    return contents
