import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineal.formulas.products import plan_products

pytestmark = pytest.mark.once

CATEGORIES = "abcd"
TWO_ROWS = pd.DataFrame({**{c: pd.Categorical([0, 1]) for c in CATEGORIES}, "x": np.zeros(2)})
TERMS = st.lists(st.sampled_from([*CATEGORIES, "x"]), min_size=1, unique=True).map(tuple)


@settings(max_examples=60)
@given(st.lists(TERMS, min_size=1, max_size=5, unique_by=frozenset), st.booleans())
def test_terms_are_coded_as_formulaic_codes_them(terms, spanned):
    formula = formulaic.Formula(["1"] * spanned + list(map(":".join, terms)), _ordering="none")
    expected = [
        [[(part.factor.expr, part.reduced) for part in each.factors] for each in term.scoped_terms]
        for term in formula.get_model_matrix(TWO_ROWS).model_spec.structure[spanned:]
    ]
    assert plan_products(terms, CATEGORIES, spanned) == expected


def test_a_term_of_too_many_categories_is_refused_at_once():
    names = tuple(map(str, range(60)))
    with pytest.raises(ValueError, match="at most 10 categories"):
        plan_products([names], names, True)
