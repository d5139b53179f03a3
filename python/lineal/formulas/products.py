"""Coding the categories in each term so that no term repeats what an earlier one spans.

A category's dummies span a constant and its contrasts. So a term spans one piece for each subset
of its categories: the contrasts of those, times all its other operands.
"""

import itertools
from collections.abc import Collection, Sequence
from typing import TypeAlias

#: Operands whose columns are multiplied together, each with whether it leaves out a baseline.
Product: TypeAlias = list[tuple[str, bool]]

_MOST_CATEGORIES = 10


def plan_products(
    terms: Sequence[tuple[str, ...]], with_baseline: Collection[str], spanned: bool
) -> list[list[Product]]:
    """For each term, products that span its new pieces. With ``spanned``, a constant is not new."""
    seen: set[frozenset[str]] = {frozenset()} if spanned else set()
    plan = []
    for term in terms:
        choices = [((name,), ()) if name in with_baseline else ((name,),) for name in term]
        if sum(name in with_baseline for name in term) > _MOST_CATEGORIES:
            raise ValueError(f"a term may have at most {_MOST_CATEGORIES} categories")
        pieces = [sum(choice, ()) for choice in itertools.product(*choices)]
        new = [piece for piece in pieces if frozenset(piece) not in seen]
        seen.update(map(frozenset, new))
        plan.append(_merge([[(name, name in with_baseline) for name in piece] for piece in new]))
    return plan


def _merge(pieces: list[Product]) -> list[Product]:
    """Join a product and its product with a category's contrasts, into one with all the dummies."""
    merged: list[Product] = []
    for product in sorted(pieces, key=len):
        while joined := _join_any(product, merged):
            product = joined
        merged.append(product)
    return merged


def _join_any(product: Product, others: list[Product]) -> Product | None:
    """If one of ``others`` can be joined to it, take that one out and give the result."""
    for other in others:
        extra = set(product).difference(other)
        if len(other) == len(product) - 1 and len(extra) == 1 and all(r for _, r in extra):
            others.remove(other)
            return [(name, reduced and (name, True) not in extra) for name, reduced in product]
    return None
