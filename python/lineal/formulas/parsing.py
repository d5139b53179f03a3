"""From the text of a formula to its terms, with formulaic's grammar."""

import keyword
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode

from lineal.files.source import Source
from lineal.formulas.expressions import Factor, Node, read_factor, replace_quoted_names

_HIGHEST_ORDER = 8

# formulaic would take a column named 1 for the intercept.
_COLUMN_ONE = "Q('1')"


@dataclass
class Formula:
    """A formula whose operators, and ``.``, have been expanded.

    Attributes:
        targets: The operands on the left.
        terms: The operands of each term on the right, without the intercept.
        plain: The operands that are the names of columns. All others are expressions.
    """

    text: str
    targets: list[str]
    terms: list[tuple[str, ...]]
    has_intercept: bool
    plain: list[str]
    factors: dict[str, Factor] = field(init=False)

    def __post_init__(self) -> None:
        plain = set(self.plain)
        self.factors = {
            name: Factor(Node(name)) if name in plain else read_factor(name)
            for name in dict.fromkeys([*self.targets, *self.predictors])
        }

    def __reduce__(self) -> tuple[type["Formula"], tuple[Any, ...]]:
        """The factors hold functions, so a pickle has only their text."""
        return Formula, (self.text, self.targets, self.terms, self.has_intercept, self.plain)

    @property
    def predictors(self) -> list[str]:
        """The operands on the right."""
        return list(dict.fromkeys(name for term in self.terms for name in term))


def parse_formula(text: str, source: Source, set_aside: Collection[str]) -> Formula:
    """``.`` stands for the columns that are neither on the left nor ``set_aside``."""
    if not isinstance(text, str):
        raise TypeError(f"formula must be text such as 'y ~ a + b', not {type(text).__name__}")
    safe = replace_quoted_names(text, _safe_name)
    try:
        tree = DefaultFormulaParser().get_ast(safe)
        taken = {*set_aside, *_check_tree(tree, source)}
        rest = [_COLUMN_ONE if name == "1" else name for name in source.names if name not in taken]
        parsed = formulaic.Formula(safe, _context={"__formulaic_variables_available__": rest})
    except (FormulaicError, SyntaxError, RecursionError, IndexError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"cannot read the formula {text!r}: {reason} "
            "(a name with spaces or signs goes between backticks)"
        ) from None

    factors = [factor for term in (*parsed.lhs, *parsed.rhs) for factor in term.factors]
    terms = [tuple(factor.expr for factor in term.factors) for term in parsed.rhs]
    numbers = {f.expr for f in factors if f.eval_method.value == "literal"}
    if any(len(term) > 1 and numbers.intersection(term) for term in terms):
        raise ValueError(
            "a number cannot be part of an interaction; for a multiple, write I(2 * x)"
        )
    plain = [f.expr for f in factors if f.eval_method.value == "lookup" and f.expr != _COLUMN_ONE]
    return Formula(
        text,
        targets=[term.factors[0].expr for term in parsed.lhs],
        terms=[term for term in terms if term != ("1",)],
        has_intercept=("1",) in terms,
        plain=list(dict.fromkeys(plain)),
    )


def _safe_name(name: str) -> str:
    # formulaic would put needless backticks back around every match, as in lo`g`(`g`).
    if name.isidentifier() and not keyword.iskeyword(name):
        return f" {name} "
    return _COLUMN_ONE if name == "1" else f"`{name}`"


def _walk(tree: Any) -> Iterator[Any]:
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ASTNode):
            pending.extend(reversed(node.args))


def _columns(token: Any) -> list[str]:
    if token.kind.value == "python":
        return read_factor(token.token).columns
    return [token.token] if token.kind.value == "name" else []


def _check_tree(tree: Any, source: Source) -> list[str]:
    """Refuse what formulaic would silently misread. Returns the columns on the left."""
    if not (isinstance(tree, ASTNode) and tree.operator.symbol == "~" and len(tree.args) == 2):
        raise ValueError("a formula needs a target, then ~, then its terms, as in 'y ~ a + b'")
    left = []
    for node in _walk(tree.args[0]):
        if node.operator.symbol != "+" if isinstance(node, ASTNode) else not _columns(node):
            raise ValueError("arithmetic on the left of ~ goes inside I(), as in I(y / n) ~ x")
        left += [] if isinstance(node, ASTNode) else _columns(node)

    named = list(left)
    for node in _walk(tree.args[1]):
        if isinstance(node, ASTNode):
            _check_operator(node.operator.symbol, *node.args)
        else:
            named += _columns(node)
    source.require(named)
    return left


def _check_operator(symbol: str, first: Any = None, second: Any = None) -> None:
    if symbol in ("|", "~"):
        raise ValueError(
            f"a formula cannot have {symbol} on its right; for fixed effects, use absorb"
        )
    is_operand = first is not None and not isinstance(first, ASTNode)
    if symbol in ("^", "**"):
        if is_operand:
            raise ValueError(
                f"in a formula, {first}{symbol}{second} would mean just {first}; "
                f"for a power, write I({first}**{second})"
            )
        if not (str(second).isdecimal() and 1 <= int(str(second)) <= _HIGHEST_ORDER):
            raise ValueError(f"the order after {symbol} must be from 1 to {_HIGHEST_ORDER}")
    if symbol in ("*", ":") and is_operand and str(first) == str(second):
        raise ValueError(
            f"in a formula, {first}{symbol}{second} would mean just {first}; "
            f"for its square, write I({first}**2)"
        )
