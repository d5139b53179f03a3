"""From the text of a formula to its terms, with formulaic's grammar."""

import keyword
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode

from lineal.files.source import Source
from lineal.formulas.expressions import Factor, Node, read_factor, replace_quoted_names

_HIGHEST_ORDER = 8

_PARSER = DefaultFormulaParser()

_STAND_IN = re.compile(r"_lineal_([0-9a-f]*)_")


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
    safe = replace_quoted_names(text, lambda name: f" {_disguise(name)} ")
    try:
        tree = _PARSER.get_ast(safe)
        taken = {*set_aside, *_check_tree(tree, source)}
        rest = [_disguise(name) for name in source.names if name not in taken]
        context = {
            "__formulaic_variables_available__": rest,
            "__formulaic_variables_used_lhs__": [],
        }
        parsed = _PARSER.get_terms_from_ast(tree, context=context)
    except (FormulaicError, SyntaxError, RecursionError, IndexError) as error:
        reason = _reveal(str(error).partition("\n")[0])
        raise ValueError(
            f"cannot read the formula {text!r}: {reason} "
            "(a name with spaces or signs, or one that Python reserves, goes between backticks)"
        ) from None

    terms = [term.factors for term in sorted(parsed.rhs, key=lambda t: t.degree) if term != "1"]
    factors = [factor for term in (*parsed.lhs, *parsed.rhs) for factor in term.factors]
    if any(factor.eval_method.value == "literal" for term in terms for factor in term):
        raise ValueError("a number cannot be in an interaction; for a multiple, write I(2 * x)")

    def name_of(factor: Any) -> str:
        return _reveal(factor.expr, quote="" if factor.eval_method.value == "lookup" else "`")

    return Formula(
        text,
        targets=[name_of(term.factors[0]) for term in parsed.lhs],
        terms=[tuple(map(name_of, term)) for term in terms],
        has_intercept=len(terms) < len(parsed.rhs),
        plain=list(dict.fromkeys(name_of(f) for f in factors if f.eval_method.value == "lookup")),
    )


def _disguise(name: str) -> str:
    """A plain word for formulaic, which mangles some quoted names and takes `1` for a constant."""
    is_plain = name.isidentifier() and not (keyword.iskeyword(name) or _STAND_IN.search(name))
    return name if is_plain else f"_lineal_{name.encode(errors='surrogatepass').hex()}_"


def _reveal(text: object, quote: str = "`") -> str:
    def name(found: re.Match[str]) -> str:
        return quote + bytes.fromhex(found[1]).decode(errors="surrogatepass") + quote

    return _STAND_IN.sub(name, str(text))


def _walk(tree: Any) -> Iterator[Any]:
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ASTNode):
            pending.extend(reversed(node.args))


def _columns(token: Any) -> list[str]:
    if token.kind.value == "python":
        return read_factor(_reveal(token.token)).columns
    return [_reveal(token.token, quote="")] if token.kind.value == "name" else []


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
    source.find(named)
    return left


def _check_operator(symbol: str, first: Any = None, second: Any = None) -> None:
    if symbol in ("|", "~"):
        raise ValueError(
            f"a formula cannot have {symbol} on its right; for fixed effects, use absorb"
        )
    is_operand = first is not None and not isinstance(first, ASTNode)
    first, second = (
        _reveal(side) if not isinstance(side, ASTNode) else "" for side in (first, second)
    )
    if symbol in ("^", "**"):
        if is_operand:
            raise ValueError(
                f"in a formula, {first}{symbol}{second} would mean just {first}; "
                f"for a power, write I({first}**{second})"
            )
        if not (second.isdecimal() and 1 <= int(second) <= _HIGHEST_ORDER):
            raise ValueError(f"the order after {symbol} must be from 1 to {_HIGHEST_ORDER}")
    if symbol in ("*", ":") and is_operand and first == second:
        raise ValueError(
            f"in a formula, {first}{symbol}{second} would mean just {first}; "
            f"for its square, write I({first}**2)"
        )
