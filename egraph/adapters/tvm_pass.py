"""A TVM pass that simplifies the integer arithmetic of whole functions.

A function is lowered to loops over flat buffers, and then walked from the outside in. Each loop, condition, assertion
and binding adds its facts to a `Scope`. A loop nest is first split where that removes divisions. Then each largest
integer expression, and each condition, is simplified as one query, after the loads and calls within it. An
outermost loop that gains too little by all this stays as it was.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from quotient.adapters.tvm_converter import SORTS
from quotient.adapters.tvm_costs import is_worthwhile
from quotient.adapters.tvm_indices import final_index, without_gathers
from quotient.adapters.tvm_loops import split_nest
from quotient.adapters.tvm_lowering import ITERATOR_RANGE, can_lower, lowered, lowers_again, protected, without_ranges
from quotient.adapters.tvm_nodes import READS, effect, find, is_call, operands_of, with_operands, with_range
from quotient.adapters.tvm_scope import LIKELY, Scope
from quotient.adapters.tvm_types import IF_THEN_ELSE, dtype_of
from quotient.adapters.tvm_writer import DIVISIONS, OPERATORS
from quotient.ir.errors import UsageError
from quotient.ir.walking import Steps, each, recurse
from quotient.loops.splitting import keeping_digits

_ASSUME = tvm.ir.Op.get("tirx.assume")
_THREADS = ("thread_extent", "virtual_thread")  # the keys of the attributes that launch them
# Sums of products are left to TVM, which puts them in its own order again, and to LLVM, which steps them in loops.
_WORTH_A_QUERY = tuple(kind for kind in OPERATORS if kind not in (tirx.Add, tirx.Sub, tirx.Mul))


def Simplify(**options: Any) -> Any:
    """Return a module pass that simplifies indices, predicates and extents, and splits loops to remove divisions.

    It is for a module whose scheduling is finished. The options are those of `quotient.simplify`, for each query.
    """
    for name in sorted(options.keys() & {"assume", "loops", "width", "notation"}):
        raise UsageError(f"`{name}` is not an option of the pass, which takes that from the function itself")
    options = keeping_digits({"target": "cpu", **options})  # two masks are faster than a remainder by an odd number

    def transform(module: Any, context: Any) -> Any:
        module = module.clone()
        for name, function in module.functions_items():
            if can_lower(function) and find(function.body, *_WORTH_A_QUERY):
                module[name] = _function(function, options)
        return module

    return tvm.transform.module_pass(transform, opt_level=0, name="quotient.Simplify")


def _function(function: Any, options: Mapping[str, Any]) -> Any:
    flat, scope = lowered(function), Scope(options)
    for buffer in filter(tirx.is_buffer_var, flat.params):
        for size in buffer.shape:
            scope = scope.given(size >= 0)
    body = _statement(flat.body, scope)
    if not any(node.attr_key in _THREADS for node in find(body, tirx.AttrStmt)):  # a GPU has few vectors of conditions
        body = tvm_ffi.structural_map(body, (tirx.For, without_gathers))
    result = protected(flat.with_body(body))
    return result if lowers_again(result) else function


def _statement(node: Any, scope: Scope) -> Any:
    if isinstance(node, tirx.SeqStmt):
        return tirx.SeqStmt(_sequence(node, scope), node.span)
    if isinstance(node, tirx.For):
        new = _loop(node, scope)
        return new if scope.innermost is not None or is_worthwhile(old := without_ranges(node), new) else old
    if isinstance(node, tirx.AttrStmt):
        return _attribute(node, scope)
    if isinstance(node, tirx.IfThenElse):
        condition = _expression(node.condition, scope)
        scope = scope.after(condition)
        if isinstance(condition, tirx.IntImm):
            taken = node.then_case if condition.value else node.else_case
            return tirx.Evaluate(0) if taken is None else _statement(taken, scope)
        otherwise = None if node.else_case is None else _statement(node.else_case, scope.given(condition, False))
        return tirx.IfThenElse(condition, _statement(node.then_case, scope.given(condition)), otherwise, node.span)
    if isinstance(node, tirx.While):
        scope = scope.after(node)
        condition = _expression(node.condition, scope)
        condition = node.condition if isinstance(condition, tirx.IntImm) else condition  # which TVM would refuse
        return tirx.While(condition, _statement(node.body, scope.given(condition)), node.span)
    if isinstance(node, tirx.BufferStore):
        scope = scope.after([node.value, node.indices])
        indices = [recurse(_step, (index, scope, True)) for index in node.indices]
        indices = [final_index(old, new, scope) for old, new in zip(node.indices, indices, strict=True)]
        return tirx.BufferStore(node.buffer, _expression(node.value, scope), indices, node.span)
    if isinstance(node, tirx.Bind):
        return tirx.Bind(node.var, _expression(node.value, scope), node.span)
    if isinstance(node, tirx.Evaluate | tirx.Return) and not is_call(node.value, _ASSUME):
        return type(node)(_expression(node.value, scope), node.span)
    return node


def _sequence(node: Any, scope: Scope) -> list[Any]:
    done: list[Any] = []
    for part in node.seq:
        new = _statement(part, scope)
        done += new.seq if isinstance(new, tirx.SeqStmt) else [new]
        scope = scope.after(new)
        if isinstance(part, tirx.Bind):
            scope = scope.binding(new.var, new.value)
        elif isinstance(part, tirx.AssertStmt):
            scope = scope.given(part.condition)
        elif isinstance(part, tirx.Evaluate) and is_call(part.value, _ASSUME):
            scope = scope.given(part.value.args[0])
    return done


def _attribute(node: Any, scope: Scope) -> Any:
    if node.attr_key == ITERATOR_RANGE:
        return _statement(node.body, scope.given(node.value))
    if node.attr_key in _THREADS and isinstance(node.node, tirx.IterVar):
        inner = scope.looping(node.node.var, 0, node.value)
    else:
        inner = replace(scope, memory_facts=())  # an attribute may run its body later, or elsewhere
    return tirx.AttrStmt(node.node, node.attr_key, node.value, _statement(node.body, inner), node.span)


def _loop(node: Any, scope: Scope) -> Any:
    scope = replace(scope, memory_facts=())
    node, depth = split_nest(node, scope)
    loops = []
    for _ in range(depth):
        start, extent = _expression(node.min, scope), _expression(node.extent, scope)
        loops.append((node, start, extent))
        if node.step is None or (isinstance(node.step, tirx.IntImm) and node.step.value > 0):
            scope = scope.looping(node.loop_var, start, extent)
        vectorised = node if node.kind == tirx.ForKind.VECTORIZED else scope.vectorised
        scope = replace(scope, innermost=node, vectorised=vectorised)
        node = node.body
    body = _statement(node, scope)
    for loop, start, extent in reversed(loops):
        body = with_range(loop, start, extent, body)
    return body


def _expression(node: Any, scope: Scope) -> Any:
    return recurse(_step, (node, scope.after(node), True))


def _step(item: tuple[Any, Scope, bool]) -> Steps[Any]:
    """Return a node with its operands simplified, and itself too if it is not part of a larger query."""
    node, scope, is_whole = item
    operands = operands_of(node)
    if not operands or isinstance(node, tirx.Reduce):
        return node
    is_lazy = is_call(node, IF_THEN_ELSE)
    is_arithmetic = dtype_of(node) in SORTS and (is_lazy or isinstance(node, (*OPERATORS, tirx.Cast)))
    is_condition = dtype_of(node) == "bool"
    if is_lazy or isinstance(node, tirx.Select):
        condition = yield operands[0], scope, True
        if is_lazy and isinstance(condition, tirx.IntImm):
            return (yield operands[1 if condition.value else 2], scope, True)
        new = [condition]
        for branch, holds in zip(operands[1:], (True, False), strict=True):
            # A Select evaluates both branches, so what may fail in one must stay safe where it is not chosen.
            inner = scope.given(condition, holds).after(branch) if is_lazy or _is_total(branch) else scope
            new.append((yield branch, inner, True))
    elif isinstance(node, tirx.Let):
        value = yield node.value, scope, True
        body = yield node.body, scope.binding(node.var, value).after(node.body), True
        return tirx.Let(node.var, value, body, node.span)
    else:
        new = yield from each((operand, scope, is_condition or not is_arithmetic) for operand in operands)
    if isinstance(node, tvm.ir.TensorLoad):
        new = [final_index(*pair, scope) for pair in zip(operands, new, strict=True)]
    if is_call(node, LIKELY) and isinstance(new[0], tirx.IntImm):
        return new[0]
    if isinstance(node, tirx.And | tirx.Or):
        for one, other in (new, new[::-1]):
            if isinstance(one, tirx.IntImm) and bool(one.value) == isinstance(node, tirx.And):
                return other
    node = with_operands(node, new)
    if not (is_whole and is_arithmetic and (is_lazy or find(node, *_WORTH_A_QUERY))):
        return node
    simple = scope.simplify(node)
    return simple if _size(simple) < _size(node) else node


def _size(node: Any) -> tuple[int, int, int]:
    """Return what a result must have less of. Where only summands move, TVM and LLVM do better with the input."""
    divisions = find(node, *DIVISIONS)
    divided = sum(len({name.__chandle__() for name in find(division, tvm.ir.Var)}) for division in divisions)
    return len(divisions), divided, len(find(node, tvm.ir.Call, tvm.ir.TensorLoad, *_WORTH_A_QUERY))


def _is_total(node: Any) -> bool:
    """Tell whether an expression can be evaluated anywhere: it has no load, and divides only by literals."""
    return effect(node) < READS and all(isinstance(part.b, tirx.IntImm) for part in find(node, *DIVISIONS))
