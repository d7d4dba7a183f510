"""Every budget and threshold of the core, each with its reason.

None of them can make an answer wrong: past a limit, the core gives up a proof or a rewrite. They all count work and
never time, so an answer is the same on any machine. `benchmarks/efforts.py` shows what a change gains and takes.
"""

from typing import NamedTuple

# The work of one query. A unit is about what it takes to handle one summand, which is a microsecond or two.

BASE_WORK = 1_200_000  # real queries need a few thousand, and the hardest of them a fifth of this
WORK_PER_NODE = 200  # added for each node of the input or the e-graph, so that a long input is rewritten throughout
READING_SHARE = 0.5  # of the allowance, after which assumptions are no longer normalised, to leave some for the input
FINISHING_SHARE = 1.25  # finishing may overdraw the allowance, since it often halves a cost
MAX_SEARCH_WORK = 15_000  # for finding a rule's next match, so that one wide term does not starve the others
MAX_FACTORING_WORK = 60_000  # for one polynomial; after half of it, only the most promising divisor is tried
MAX_SAFETY_WORK = 50_000  # for showing that one step divides by zero nowhere new
RESULT_SAFETY_WORK = 400_000  # for showing that of a result, which is otherwise lost
WORK_PER_STEP = 300  # a proof also ends when its steps have taken this much on average, as on very large terms
TERM_WORK = 5  # what making, visiting or evaluating a term counts for, beside its summands or arguments
MATCH_WORK = 30  # what a match counts for, beside the terms and proofs that it needs
USERS_MATCH_WORK = 200  # a step by a user's rule is also tested at the samples afterwards, to catch a wrong rule


class Allowance(NamedTuple):
    """How far one saturation may go."""

    iterations: int
    nodes: int  # that it may add
    lowerings: int  # of new terms, in an iteration
    alternatives: int  # matches that lowering declined, of which so many are added in an iteration


SHIPPED_ALLOWANCE = Allowance(3, 24, 24, 24)  # the shipped rules do most of their work in lowering
USERS_ALLOWANCE = Allowance(30, 5_000, 400, 400)  # a user's rules may need long chains
PRICED_ALLOWANCE = Allowance(3, 300, 64, 24)  # a target's prices need each subterm's lowered form to choose from
UPHILL_ALLOWANCE = Allowance(2, 500, 8, 24)  # what max effort adds; more gained under 0.1% on real queries
MAX_SHIPPED_REQUESTS = 10_000  # guards and matches that they put to Python; `select`s under divisions ask without end
MAX_EXPLORED_COST = 20  # saturating larger results with the shipped rules gained too little for its time

# Terms.

MAX_HEIGHT = 48  # terms are walked by recursion, so a taller input is cut into layers
MAX_GROWN_HEIGHT = MAX_HEIGHT + 12  # rules may make a term somewhat taller on the way to a smaller one
MAX_READ_HEIGHT = 3 * MAX_HEIGHT  # of a term that is only asked about, which takes less of the stack
MAX_NESTING = 2 * MAX_HEIGHT  # rewrites within rewrites, which must fit Python's stack
MAX_REREAD_COST = 200  # a shared subtree this small is read again at each use, which keeps a long sum in one piece
MAX_EXPANSION = 64  # summands of a product of sums; multiplying out more grows exponentially, and seldom cancels
MAX_DEGREE = 16  # of a monomial, or repeated squaring would double the factors each time
MANY_OPERANDS = 100  # past this, repeats are dropped at once, or `v = max(v, v)` would double them each time
MAX_DIVISION_STEPS = 80  # of a long division, which is a little more than a multiplied-out product needs
MAX_FACTORED_SUMMANDS = 200  # factoring takes quadratic time in the summands
WIDELY_FACTORED_SUMMANDS = 12  # up to here several divisors are tried; beyond, only the most promising one
FACTORING_BREADTH = 3  # the divisors of each kind that are then tried, each of which starts a search of its own

# Facts and proofs. A step of a proof is one goal that is looked at.

FIRST_STEPS = 14  # most true claims take fewer, so the rest is spent only on one that more samples bear out
GUARD_STEPS = 100  # for a guard, of which a query tries hundreds
RESULT_STEPS = 400  # for deciding a whole result that was only to be simplified
CLAIM_STEPS = 2_000  # for a claim that the user asked to have proved
SPLIT_STEPS = 6  # what entering a case costs, since it copies and narrows the facts
SUMMANDS_PER_STEP = 3  # a wider goal takes longer to build, and so counts as several steps
RELAXATION_WORK = 200  # for the short cut before a proof, which settles most true guards within a tenth of this
MAX_PROOF_DEPTH = 10  # atoms eliminated one after another; index expressions have fewer
MAX_PROOF_SUMMANDS = 60  # in a wider goal, the steps run out before the atoms do
MAX_SPLITS = 10  # cases within cases, which multiply
MAX_ENUMERATED = 8  # values of an atom that are tried one by one, enough for the lanes of a small vector
MAX_CASE_ATOMS = 200  # subterms of a claim among which one to split on is looked for
MAX_DIVISIBILITY_DEPTH = 6  # assumed divisibilities that one proof chains; `a % b` and `b % a` would go on for ever
MAX_REFUTATIONS = 8  # assumptions that are each tried against the others, when no sample meets them all
PROPAGATION_PASSES = 3  # of bounds through inequalities; `x < y` and `y < x` would narrow for ever
MAX_CONGRUENCE_SUMMANDS = 8  # spreading a congruence over a sum takes quadratic time
MAX_COEFFICIENT_ONES = 4  # a multiple's known bits take an addition for each 1 in the coefficient, and soon say nothing
HUGE_BOUND = 1 << 500  # a product's bound past this is widened, so that repeated squaring stays cheap

# Samples: points that meet the assumptions, at which a claim is tried before it is proved.

MAGNITUDES = (2, 3, 3, 8, 20, 100, 3000)  # at these points all variables are of one size, so that they come close
LARGE_SAMPLE = 10**9  # beyond the constants of real queries
OWN_MAGNITUDES = (2, LARGE_SAMPLE, 5, 40, LARGE_SAMPLE, 2, 600, 100_000, 10)  # here each variable has its own size
EDGE_MAGNITUDES = (2, 4, 8, 12, 20, 40, 100, 1000) * 2  # further series stay near the bounds, where a near-truth fails
EXTRA_SERIES = 3  # of such points, which together cost less than one long proof that fails
MANY_ASSUMPTIONS = 16  # past this, those series cost more than a query, so an Analyzer draws them once
SEEDS = 128  # variables with draws of their own; the draws are cached
ROUND_STEPS = (1, 1, 4, 96)  # later draws prefer round numbers, which meet assumptions of divisibility
ENOUGH_SAMPLES = 6  # once so many points meet the assumptions, no more are drawn
WIDE_RANGE = 1 << 60  # a range this wide stands for "any size", so its points are drawn near 0
HUGE_SAMPLE = 1 << 256  # a product's value wraps here, so that repeated squaring stays cheap
MAX_SAMPLED_SHIFT = 256  # a count stops here at the samples, where a variable may be a billion

# Matching.

MAX_GROUPINGS = 24  # ways to group a sum for one part of a pattern; those of nested parts multiply
MAX_INDEXED_SHAPES = 20_000  # for which the candidate rules are kept, which bounds a long-lived process's memory
MAX_LOOPS = 18  # Python's limit on nested blocks; a pattern that needs more is left to saturation
WIDE_TERM = 16  # summands or operands; in a wider term, matches are first sought among neighbours
WINDOW = 8  # such neighbours; windows overlap by half, so that any five in a row meet
NARROW_SUM = 32  # summands, among which an uphill rule looks for two parts
MAX_UPHILL_MATCHES = 12  # of one rule in one term; they are many, and most are alike
MAX_SHOWN_GROUPINGS = 40  # of one term for one rule, among which a trace picks the one that came closest

# Rewriting.

MAX_ROUNDS = 4  # in which the input's result is lowered again while that gains; real queries need up to three
MAX_LOOKAHEAD = 3  # trials of a rule within the trial of another, which multiply
TRIAL_PASSES = 3  # over the children of a right side, before its cost is judged
MAX_COST_FOR_CASES = 30  # of a term, for a late rule with `or` in its guard; beyond, such proofs are long and fail
MAX_RIVALS = 2  # further matches of a helpful rule that are tried, in case they help more
MAX_BLOCKED = 12  # matches of a rule in one term that may fail their guard; the rest mostly fail for the same reason
MAX_NESTED_GUARDS = 2  # guards that are rewritten to prove another guard
MAX_CONDITIONS = 8  # nested branches with facts of their own; each rewrites its subterms anew
MAX_INLINING_DEPTH = 1  # of branches in which an inlining that grows is tried; each trial opens more branches
MAX_NEIGHBOURS = 12  # operands of `and` or `or` that are assumed while rewriting another, to stay linear
SMALL_JUNCTION = 48  # in a dearer `and` or `or`, a comparison is only tested for following from the others
MAX_CALLS = 2_000  # that are followed in the search for divisors, since a function may be given itself

# Legalisation.

FITTING_STEPS = 100  # for one bound on one value, at any effort, since without it the whole result may be lost
MAX_FITTING_PROOFS = 1_000  # apart from the allowance, or a lowering that spent it all could never be shown to fit
MAX_FITTED_VISITS = 20_000  # subterms, on each path to them, that are taken as facts or are checked
MAX_FITTED_CONDITIONS = 16  # around a subterm; one that lies deeper gives no fact, and gets no more
MAX_FITTED_FACTS = 200  # the smallest of them, which the prover gets; real queries have a few dozen
MAX_FITTED_SPLITS = 2  # nested conditions of the input, on which a proof that a value fits may split
MAX_PARTIAL_SUM_COST = 200  # every prefix of a longer sum as a fact, or every split of it, would take quadratic time
MAX_SPLITS_OF_SUM = 32  # ways to put a comparison's summands on its sides: all of them for five summands
MAX_PROVED_SPLITS = 8  # the cheapest of those, for which the prover is asked; the others must plainly fit
MAX_SUSPECTS = 8  # values that may overflow which are kept for each subterm, so that deep terms stay linear

# Derivations.

MAX_CHAIN_WORK = 1_000_000  # nodes rebuilt or looked at for one chain, past which it is too long to read anyway
EDIT_WORK = 40  # what an edit counts for beside its path, since its step is printed and checked later
