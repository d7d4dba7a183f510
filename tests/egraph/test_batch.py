import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import count, islice

import pytest

import quotient as q
from quotient.batch import chunk, dispatch
from quotient.engine.entry import Answer
from quotient.ir.errors import ContradictionError, EngineError, ParseError, SortError, UsageError
from quotient.query.options import resolve
from quotient.rules.loader import parse_rules
from random_queries import cases, index_case, random_case

i, j, x = q.variables("i j x")
SUMS = [f"x + {k} - x" for k in range(23)]
NUMBERS = [str(k) for k in range(23)]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(dispatch, "CHUNK_SIZE", 3)


def texts(results):
    return [str(result) for result in results]


def mixed_queries(claim):
    made = cases(partial(random_case, claim=claim), 30, seed=1) + cases(partial(index_case, claim=claim), 10, seed=1)
    return [(case.expr, case.assumptions) for case in made]


class Fatal(str):
    """Text that ends any process to which it is sent."""

    def __reduce__(self):
        return os._exit, (3,)


class Remote(Executor):
    """Runs each task at once, on a copy, as a worker in another process would."""

    def __init__(self, forgetful=False):
        self.forgetful = forgetful
        self.parcels = []

    def submit(self, fn, parcel):
        self.parcels.append(parcel)
        if self.forgetful or len(self.parcels) == 1:
            chunk._received.clear()
        future = Future()
        future.set_result(fn(pickle.loads(pickle.dumps(parcel))))
        return future


def test_forms_of_query():
    queries = ["x - x", x + 0, 5, ("j // 4", "0 <= j < 4"), [j % 4, (fact for fact in (j >= 0, "j < 4"))], (i, None)]
    assert texts(q.simplify_many(iter(queries))) == ["0", "x", "5", "0", "j", "i"]
    assert q.simplify_many([]) == q.prove_many([], jobs=2) == []


def test_shared_assumptions_add_to_each_querys_own():
    assert q.prove_many([("j // 4 == 0", "j < 4"), "j // 4 == 0"], assume="j >= 0") == [True, None]


@pytest.mark.parametrize("limits", [{}, {"max_nodes": 60}, {"max_iterations": 1}], ids=str)
def test_a_query_gets_the_answer_that_it_gets_alone(limits):
    queries = mixed_queries(claim=False)
    runs = (q.saturate(expr, assume=facts, **limits) for expr, facts in queries)
    alone = [Answer.of(run) for run in runs]
    assert list(dispatch.stream(queries, resolve(limits), proving=False)) == alone
    assert list(dispatch.stream(queries[::-1] * 2, resolve(limits), proving=False)) == alone[::-1] * 2


def test_a_claim_gets_the_verdict_that_it_gets_alone():
    queries = mixed_queries(claim=True)
    assert q.prove_many(queries) == [q.prove(claim, assume=facts) for claim, facts in queries]


def test_one_querys_assumptions_do_not_reach_another():
    queries = [("x % 4", "0 <= x < 4"), "x % 4", ("x % 4", "x == 6")]
    assert texts(q.simplify_many(queries)) == ["x", "x % 4", "2"]


def test_answers_do_not_depend_on_the_process_or_its_hash_seed(tmp_path):
    queries = [(str(expr), texts(facts)) for expr, facts in mixed_queries(claim=False)]
    code = f"import quotient as q; print(*q.simplify_many({queries!r}), sep='\\n')"
    wanted = texts(q.simplify_many(queries))
    for seed in ("1", "2"):
        env = os.environ | {"PYTHONHASHSEED": seed}
        assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).splitlines() == wanted


@pytest.mark.parametrize("jobs", [1, 2])
def test_errors_take_their_querys_place(jobs, small_chunks):
    queries = ["x +", "x - x", ("x", ["x < 0", "x > 0"]), 1.5, ("x", "x > 0", "x < 9"), ("x", [True]), "x + 0"]
    kinds = [type(result) for result in q.simplify_many(queries, return_errors=True, jobs=jobs)]
    assert kinds == [ParseError, q.Expr, ContradictionError, SortError, UsageError, SortError, q.Expr]


def test_the_first_error_is_raised_with_its_index():
    with pytest.raises(ParseError) as caught:
        q.simplify_many(["x", "x +", 1.5])
    assert "index 1" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    "arguments",
    [{"queries": "x + 1"}, {"queries": x}, {"jobs": 0}, {"jobs": "2"}, {"executor": 2}, {"assume": "x >"}, {"job": 2}],
    ids=str,
)
def test_a_mistake_in_the_whole_batch_is_always_raised(arguments):
    with pytest.raises(q.QuotientError):
        q.simplify_many(**{"queries": ["x"], "return_errors": True} | arguments)


def test_a_crash_in_the_engine_fails_one_query(monkeypatch):
    from quotient.engine import driver

    def crash(query, options, run_query=driver.run_query):
        if query.expr is i:
            raise RecursionError
        return run_query(query, options)

    monkeypatch.setattr(driver, "run_query", crash)
    before, failed, after = q.simplify_many([x - x, i, j], return_errors=True)
    assert (str(before), type(failed), after) == ("0", EngineError, j)


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_endless_batch_streams(jobs, small_chunks):
    numbers = count()
    outcomes = dispatch.stream(numbers, resolve({"effort": "fast"}), proving=False, jobs=jobs)
    assert [answer.result.value for answer in islice(outcomes, 10)] == list(range(10))
    outcomes.close()
    assert next(numbers) < 40


def test_workers_give_the_same_answers(small_chunks):
    queries = mixed_queries(claim=False)
    assert q.simplify_many(queries, jobs=2) == q.simplify_many(queries)


def test_an_any_comes_back_from_a_worker_as_itself():
    unknown = q.Any()
    assert q.simplify_many([unknown + x - x], jobs=2, effort="fast") == [unknown]


def test_jobs_need_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import quotient as q\nprint(q.simplify_many(['x - x'], jobs=2, effort='fast'))\n")
    assert subprocess.check_output([sys.executable, script], stderr=subprocess.STDOUT, text=True) == "[0]\n"


def test_an_executor_is_used_and_left_running(small_chunks):
    with ThreadPoolExecutor(2) as threads:
        assert texts(q.simplify_many(SUMS, executor=threads)) == NUMBERS
        assert threads.submit(int).result() == 0


@pytest.mark.parametrize("forgetful", [False, True])
def test_rules_are_sent_only_to_workers_that_lack_them(forgetful, small_chunks):
    rules = parse_rules("rule mine: x + y - x => y\n", "my.rules")
    remote = Remote(forgetful)
    assert texts(q.simplify_many(SUMS, executor=remote, jobs=2, rules=rules, builtin=False)) == NUMBERS
    assert sum(parcel.rules is not None for parcel in remote.parcels) == (8 if forgetful else 2)


def check_only_the_fatal_query_fails(**keywords):
    results = q.simplify_many([*SUMS[:4], Fatal("x"), *SUMS[4:]], return_errors=True, effort="fast", **keywords)
    failed = results.pop(4)
    assert isinstance(failed, EngineError)
    assert "died" in str(failed)
    assert texts(results) == NUMBERS


def test_a_dead_worker_loses_no_other_answer(small_chunks):
    check_only_the_fatal_query_fails(jobs=2)


def test_a_broken_executor_loses_no_other_answer(small_chunks):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        check_only_the_fatal_query_fails(executor=executor)
