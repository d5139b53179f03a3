"""The expressions in a formula, such as ``log(x + 1)``.

They are written as Python but never run as Python: each becomes a tree of known NumPy functions.
So a formula from a saved model is harmless, integers cannot overflow, and nothing that depends on
other rows can be worked out from one batch by mistake.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import Contrasts, CustomContrasts

from lineal.files.source import Columns
from lineal.formulas.levels import describe_text
from lineal.formulas.transforms import TRANSFORM_MAKERS, State, Transform

LONGEST_EXPRESSION = 20_000
_DEEPEST = 200

_ROW_FUNCTIONS = (
    "abs absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh cbrt ceil cos cosh exp exp2 "
    "expm1 floor hypot log log10 log1p log2 maximum minimum power reciprocal rint sign sin sinh "
    "sqrt square tan tanh"
)
#: Each function, and the counts of arguments that it takes. NumPy would write into one more.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], tuple[int, ...]]] = {
    **{name: (getattr(np, name), (getattr(np, name).nin,)) for name in _ROW_FUNCTIONS.split()},
    "clip": (np.clip, (3,)),
    "round": (lambda values, digits=0: np.round(values, int(digits)), (1, 2)),
}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_CONTRASTS = {
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    **{
        f"contr.{name}": getattr(TRANSFORMS["contr"], name)
        for name in ("treatment", "sum", "helmert", "diff", "poly", "SAS", "custom")
    },
}
_TEXT_OR_QUOTED_NAME = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")


@dataclass(frozen=True, slots=True)
class Node:
    """A step of an expression: a column, a function of other steps, or a transform of one."""

    key: str = ""  #: The name of the column, or the text of the transform.
    function: Callable[..., Any] | None = None
    transform: Transform | None = None
    inputs: tuple["Node", ...] = ()

    @property
    def is_column(self) -> bool:
        return self.function is None and self.transform is None

    def walk(self) -> Iterator["Node"]:
        yield self
        for node in self.inputs:
            yield from node.walk()

    def evaluate(self, columns: Columns, states: Mapping[str, State]) -> Any:
        inputs = [node.evaluate(columns, states) for node in self.inputs]
        if self.transform is not None:
            return self.transform.apply(as_floats(inputs[0]), states[self.key])
        return columns[self.key] if self.function is None else self.function(*inputs)


@dataclass(frozen=True, slots=True)
class Factor:
    """One operand of a formula.

    Attributes:
        is_category: Whether it is written as ``C(...)``. Text is categorical even if not.
    """

    node: Node
    is_category: bool = False
    contrasts: Any = None
    levels: list[Any] | None = None

    @property
    def is_label(self) -> bool:
        """Whether it takes a column's values as they are, as the names of categories."""
        return self.is_category and self.node.is_column

    @property
    def columns(self) -> list[str]:
        return [node.key for node in self.node.walk() if node.is_column]


def as_floats(values: Any) -> Any:
    if isinstance(values, pd.Categorical):
        raise ValueError(f"it needs numbers, but meets {describe_text(values)}")
    if isinstance(values, dict) or np.asarray(values).dtype.kind not in "fiub":
        raise ValueError("it needs one column of numbers")
    return np.asarray(values, dtype=np.float64)


def _compare(function: Callable[..., Any], left: Any, right: Any) -> Any:
    try:
        return function(np.asarray(left), np.asarray(right))
    except TypeError:
        raise ValueError("it compares numbers with text, or other values of two kinds") from None


def replace_quoted_names(text: str, replace: Callable[[str], str]) -> str:
    """Replace each name between backticks, and those."""
    return _TEXT_OR_QUOTED_NAME.sub(lambda found: found[1] or replace(found[2]), text)


def read_factor(text: str) -> Factor:
    """Raises ``ValueError`` for anything but known functions of columns."""
    if len(text) > LONGEST_EXPRESSION:
        raise ValueError(f"an expression may have at most {LONGEST_EXPRESSION:,} characters")
    try:
        plain = replace_quoted_names(text, lambda name: f"Q({name!r})")
        tree = ast.parse(plain.strip(), mode="eval").body
        if isinstance(tree, ast.Call) and _dotted(tree.func) == "C":
            factor = _category(*tree.args, **{str(k.arg): k.value for k in tree.keywords})
        else:
            factor = Factor(_node(tree))
        if not factor.columns:
            raise ValueError("it uses no column")
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError) as error:
        reason = re.sub(r"^[\w.<>]+\(\) ", "it ", str(error))
        raise ValueError(f"cannot use {text[:200]} in a formula: {reason}") from None
    return factor


def _category(
    data: ast.expr, contrasts: ast.expr | None = None, *, levels: ast.expr | None = None
) -> Factor:
    listed = None if levels is None else list(_literal(levels))
    return Factor(_node(data), True, contrasts and _contrasts(contrasts), listed)


def _contrasts(tree: ast.expr) -> Any:
    call = tree if isinstance(tree, ast.Call) else ast.Call(tree, [], [])
    name = _dotted(call.func)
    if name is None:
        return CustomContrasts(_literal(tree))
    if name not in _CONTRASTS:
        raise ValueError(f"the known contrasts are {', '.join(_CONTRASTS)}")
    contrasts: Contrasts = _call_with_literals(_CONTRASTS[name], call.args, call.keywords)
    return contrasts


def _literal(tree: ast.expr) -> Any:
    try:
        return ast.literal_eval(tree)
    except ValueError:
        raise ValueError(f"{ast.unparse(tree)} must be written out as a value") from None


def _call_with_literals(
    function: Callable[..., Any], args: list[ast.expr], keywords: list[ast.keyword]
) -> Any:
    return function(*map(_literal, args), **{str(k.arg): _literal(k.value) for k in keywords})


def _dotted(tree: ast.expr) -> str | None:
    """The text of a name such as ``x``, ``np.log`` or ``Sepal.Length``."""
    if isinstance(tree, ast.Attribute):
        owner = _dotted(tree.value)
        return owner and f"{owner}.{tree.attr}"
    return tree.id if isinstance(tree, ast.Name) else None


def _node(tree: ast.expr, depth: int = 0) -> Node:
    if depth > _DEEPEST:
        raise ValueError("it is nested too deeply")

    def of_numbers(function: Callable[..., Any], *operands: ast.expr) -> Node:
        return of_any(lambda *values: function(*map(as_floats, values)), *operands)

    def of_any(function: Callable[..., Any], *operands: ast.expr) -> Node:
        inputs = tuple(_node(operand, depth + 1) for operand in operands)
        return Node(function=function, inputs=inputs)

    match tree:
        case ast.Constant(value=int() | float() | str() as value):
            return Node(function=lambda: value)
        case ast.Name() | ast.Attribute() if (name := _dotted(tree)) is not None:
            constant = {"np.pi": np.pi, "np.e": np.e}.get(name)
            return Node(name) if constant is None else Node(function=lambda: constant)
        case ast.BinOp(op=ast.BitXor()):
            raise ValueError("a power is written with **, not ^")
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            return of_numbers(_ARITHMETIC[type(op)], left, right)
        case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
            return of_numbers(_ARITHMETIC[type(op)], operand)
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            return of_any(partial(_compare, _COMPARISONS[type(op)]), left, right)
        case ast.Call(ast.Name("Q"), [ast.Constant(value=str() as name)], []):
            return Node(name)
        case ast.Call(ast.Name("I"), [operand], []):
            return _node(operand, depth + 1)
        case ast.Call(function, args, keywords):
            name = _dotted(function) or ""
            from_numpy = name.startswith(("np.", "numpy."))
            if from_numpy:
                name = name.partition(".")[2]
            elif isinstance(function, ast.Attribute):  # A method, as in x.mean().
                name, args = function.attr, [function.value, *args]
            if name in TRANSFORM_MAKERS and args:
                if from_numpy and name in ("std", "var") and not keywords:
                    keywords = [ast.keyword("ddof", ast.Constant(0))]
                transform = _call_with_literals(TRANSFORM_MAKERS[name], args[1:], keywords)
                return Node(ast.unparse(tree), None, transform, (_node(args[0], depth + 1),))
            if name == "where" and len(args) == 3 and not keywords:
                return of_any(np.where, *args)
            if name not in _FUNCTIONS:
                known = ", ".join(sorted([*_FUNCTIONS, *TRANSFORM_MAKERS, "where", "I", "Q"]))
                raise ValueError(
                    f"{name or 'that'} cannot be called here; compute it as a column of the table. "
                    f"A formula knows C, around a whole operand, and {known}"
                )
            if keywords or len(args) not in _FUNCTIONS[name][1]:
                raise ValueError(f"{name} takes {_FUNCTIONS[name][1][-1]} plain argument(s)")
            return of_numbers(_FUNCTIONS[name][0], *args)
    raise ValueError("only arithmetic, single comparisons, &, |, ~ and known functions may be used")
