import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse, stats
from sklearn import linear_model
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import lineal
from lineal import BayesianRegression, _core
from lineal.inputs import ColumnBlocks, read_dataset
from tests.helpers import assert_close, parameters, regression, streamed
from tests.reference.bayes import posterior

MATRIX = np.array([[2.0, 0.5, 0.1], [0.5, 1.0, -0.3], [0.1, -0.3, 3.0]])
KINDS = [
    BayesianRegression(),
    BayesianRegression("ard"),
    BayesianRegression(2.0),
    BayesianRegression(None, 50.0),
    BayesianRegression(2.0, 50.0),
    BayesianRegression(noise_prior=(2, 1)),
    BayesianRegression("ard", noise_prior=(2, 1)),
]
every_kind = pytest.mark.parametrize("model", KINDS, ids=repr)
learnt_priors = pytest.mark.parametrize("prior", [None, "ard"])


@pytest.mark.once
@parametrize_with_checks(KINDS[:2])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("precision", [2.0, np.array([0.5, 2.0, 30.0]), MATRIX], ids=np.ndim)
@pytest.mark.parametrize("noise", [{"noise_precision": 4.0}, {"noise_prior": (2.0, 3.0)}], ids=str)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n", [2, 40])
def test_closed_forms(precision, noise, intercept, n):
    X, y = regression(n, noise=0.5)
    X, new, mean = X + 3, regression(7, seed=1)[0], [1.0, -1.0, 0.5]
    model = BayesianRegression(precision, prior_mean=mean, fit_intercept=intercept, **noise)
    model.fit(X, y)
    expected = posterior(X, y, precision, mean=mean, intercept=intercept, **noise)
    assert_close(parameters(model), expected.mean, 1e-11)
    assert_close(model.coef_cov_, expected.scale[-3:, -3:] * stats.t(expected.df).var(), 1e-11)
    assert_close(model.log_evidence_, expected.log_evidence, 1e-11)
    assert_close(model.noise_precision_, 1 / expected.noise_variance, 1e-11)
    assert_close(model.prior_precision_, precision, 0)
    predictive = expected.predictive(new)
    assert_close(model.predict(new, return_std=True), (predictive.mean(), predictive.std()), 1e-11)
    assert_close(model.predict_interval(new), predictive.interval(0.95), 1e-11)
    bounds = expected.predictive(new, with_noise=False).interval(0.8)
    assert_close(model.predict_interval(new, 0.8, "confidence"), bounds, 1e-11)


@settings(max_examples=30)
@given(n=st.integers(2, 90), p=st.integers(1, 70), seed=st.integers(0, 9))
def test_any_shape(n, p, seed):
    X, y = regression(n, p, seed=seed)
    model, expected = BayesianRegression(2.0, 0.5).fit(X, y), posterior(X, y, 2.0, 0.5)
    assert_close(parameters(model), expected.mean, 1e-10)
    assert_close(model.coef_cov_, expected.scale[1:, 1:], 1e-10)
    assert_close(model.log_evidence_, expected.log_evidence, 1e-10)
    assert_close(model.effective_parameters_, p - 2 * np.trace(expected.scale[1:, 1:]), 1e-10)


def test_the_mean_is_ridge_and_then_least_squares():
    X, y = regression()
    ridge = lineal.Ridge(6 / 4).fit(X, y)
    assert_close(parameters(BayesianRegression(6, 4).fit(X, y)), parameters(ridge), 1e-14)
    least_squares = parameters(lineal.LinearRegression().fit(X, y))
    assert_close(parameters(BayesianRegression(1e-30, 4).fit(X, y)), least_squares, 1e-14)


@pytest.mark.parametrize(
    "fixed",
    [{}, {"precision": 2.0}, {"precision": MATRIX}, {"noise_precision": 3.0}],
    ids=["both", "noise", "noise with a matrix", "prior"],
)
@pytest.mark.parametrize("collinear", [False, True])
def test_learnt_precisions_maximise_the_evidence(fixed, collinear):
    X, y = regression(12, noise=1)
    X[:, 2] = X[:, 0] - X[:, 1] if collinear else X[:, 2]
    model = BayesianRegression(
        fixed.get("precision"), fixed.get("noise_precision"), prior_mean=0.3, scaling=None
    ).fit(X, y)

    def loss(logs):
        free = dict(zip(["precision", "noise_precision"], np.exp(logs), strict=True))
        return -posterior(X, y, mean=0.3, **(free | fixed)).log_evidence

    best = optimize.minimize(loss, [0, 0])
    assert model.log_evidence_ == pytest.approx(-best.fun, abs=1e-8)
    found = posterior(X, y, model.prior_precision_, model.noise_precision_, 0.3)
    assert_close(parameters(model), found.mean, 1e-11)
    assert_close(model.log_evidence_, found.log_evidence, 1e-11)


@pytest.mark.parametrize("shape", [(60, 17), (900, 301), (130, 330)])
def test_the_evidence_of_many_features_is_stationary(shape):
    X, y = regression(*shape, targets=2, noise=shape[1] ** 1.5)
    X *= np.logspace(-1, 1, shape[1])
    model, threaded = (BayesianRegression(scaling=None, n_jobs=k).fit(X, y) for k in (1, 3))
    assert_close(threaded.coef_, model.coef_, 0)
    squares = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    ratios = model.prior_precision_ / model.noise_precision_
    determined = (squares / (squares + ratios[:, None])).sum(axis=1)
    rss = ((y - model.predict(X)) ** 2).sum(axis=0)
    np.testing.assert_allclose(
        model.prior_precision_ * (model.coef_**2).sum(axis=1), determined, 1e-9
    )
    np.testing.assert_allclose(model.noise_precision_ * rss, len(y) - 1 - determined, 1e-9)


def test_the_core_refuses_a_problem_without_features():
    data = read_dataset(ColumnBlocks([], (5, 0), None), np.arange(5.0))
    state = lineal.Moments.from_dataset(data, 1).state
    with pytest.raises(ValueError, match="needs a feature"):
        _core.solve_posteriors(state, True, False, None, None, np.zeros((0, 1)), None, None, 1)


def test_the_normal_gamma_prior_is_learnt_too():
    X, y = regression(12, noise=1)
    model = BayesianRegression(noise_prior=(2, 3), scaling=None).fit(X, y)
    best = optimize.minimize_scalar(
        lambda log: -posterior(X, y, np.exp(log), noise_prior=(2, 3)).log_evidence, (-3, 0)
    )
    assert model.prior_precision_ == pytest.approx(np.exp(best.x), rel=1e-6)
    assert model.noise_posterior_[0] == 2 + 11 / 2


def test_agrees_with_scikit_learn_without_scaling_or_hyperpriors():
    X, y = regression(60, 8, noise=5)
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    theirs = linear_model.BayesianRidge(fit_intercept=False, tol=1e-13, **flat).fit(X, y)
    ours = BayesianRegression(scaling=None, fit_intercept=False).fit(X, y)
    assert_close(ours.coef_, theirs.coef_, 1e-11)
    assert_close(ours.coef_cov_, theirs.sigma_, 1e-11)
    assert_close(ours.prior_precision_, theirs.lambda_, 1e-11)


def test_a_stiff_prior_on_easy_data_keeps_its_digits():
    # So strong a smoothness prior leaves the slopes free only to be equal.
    X, y = regression(3000, 30, noise=50)
    steps = np.diff(np.eye(30), axis=0)
    prior = 2.0**56 * steps.T @ steps + 2.0**10 * np.eye(30)
    model = BayesianRegression(prior, 1.0, scaling=None).fit(X, y)
    total = X.sum(axis=1) - X.sum(axis=1).mean()
    variance = 1 / (total @ total + 30 * 2.0**10)
    assert_close(model.coef_cov_, np.full((30, 30), variance), 1e-9)
    assert_close(model.coef_, np.full(30, variance * (total @ y)), 1e-9)


def test_the_greater_of_two_maxima_is_found():
    X, y = regression(200)
    model = BayesianRegression(scaling=None).fit(X * [1, 1, 1e-6], y)
    assert_close(model.coef_ * [1, 1, 1e-6], [1.0, 2, 3], 0.01)


def test_scaling_is_a_prior_on_standardised_slopes():
    X, y = regression(noise=2)
    X *= [1, 10, 100]
    model = BayesianRegression(MATRIX, 2.0, scaling="zscore").fit(X, y)
    assert_close(model.prior_precision_, MATRIX * np.outer(X.std(0), X.std(0)), 1e-13)
    assert_close(parameters(model), posterior(X, y, model.prior_precision_, 2.0).mean, 1e-11)


@learnt_priors
@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1, 1e6), (1e-4, 1), ([1e-9, 1, 3e7], 0.3), (1e200, 1), (1e-99, 1e99)]
)
def test_units_do_not_matter(prior, x_unit, y_unit):
    X, y = regression(noise=2)
    plain = BayesianRegression(prior).fit(X, y)
    scaled = BayesianRegression(prior).fit(X * x_unit, y * y_unit)
    assert_close(scaled.coef_ * x_unit / y_unit, plain.coef_, 1e-9)
    found = np.array(scaled.predict(X * x_unit, return_std=True)) / y_unit
    assert_close(found, plain.predict(X, return_std=True), 1e-9)


def test_the_spread_at_the_mean_includes_the_intercept():
    X, y = regression(8)
    model = BayesianRegression().fit(X + 1e9, y)
    spread = model.predict(model.moments_.x_mean[None], return_std=True)[1]
    assert_close(spread, [model.noise_std_ * np.sqrt(1 + 1 / 8)], 1e-12)


@learnt_priors
def test_perfect_fits(prior):
    x = np.linspace(0, 2000, 30)
    X, coef = np.c_[x, x**2, x**3], np.array([-0.01, 1e-5, -3e-9])
    np.testing.assert_allclose(BayesianRegression(prior).fit(X, 3 + X @ coef).coef_, coef, 1e-10)
    mean, spread = BayesianRegression(prior).fit(X, x * 0 + 7).predict(X, return_std=True)
    assert (mean == 7).all()
    assert spread.max() < 1e-14


@learnt_priors
def test_constant_repeated_and_more_columns_than_rows(prior):
    X, y = regression(25)
    others = regression(25, 40, seed=1)[0]
    X = np.c_[X, X[:, 0], np.full(25, 5.0), others]
    model = BayesianRegression(prior).fit(X, y)
    assert model.coef_[4] == 0
    assert model.score(X, y) > 0.7
    assert np.isfinite(model.predict(X + 1, return_std=True)).all()


def test_relevance_determination_follows_the_noise_down_on_wide_data():
    X, y = regression(60, 300, noise=500)
    model = BayesianRegression("ard").fit(X, y)
    assert np.count_nonzero(model.coef_) < 60
    assert model.noise_std_ < 1e-7 * y.std()


def test_relevance_determination_recovers_a_few_of_many_features():
    X = regression(60, 400)[0]
    model = BayesianRegression("ard").fit(X, X[:, [7, 200, 399]] @ [1, -2, 3])
    assert np.flatnonzero(model.coef_).tolist() == [7, 200, 399]
    assert_close(model.coef_[[7, 200, 399]], [1.0, -2, 3], 1e-10)


@pytest.mark.parametrize("noise", [{}, {"noise_precision": 1.0}, {"noise_prior": (2, 1)}], ids=str)
def test_relevance_determination_reaches_a_maximum(noise):
    X, y = regression(60, noise=1)
    X = np.c_[X, regression(60, 9, seed=1)[0] + X[:, :1]]
    model = BayesianRegression("ard", **noise).fit(X, y)
    pruned = np.isinf(model.prior_precision_)
    assert pruned.sum() >= 5
    assert not pruned[:3].any()
    assert not model.coef_[pruned].any()
    assert not model.coef_cov_[pruned].any()

    noise = noise or {"noise_precision": model.noise_precision_}
    precision = np.minimum(model.prior_precision_, 1e14)
    found = posterior(X, y, precision, **noise)
    assert_close(parameters(model), found.mean, 1e-10)
    assert_close(model.log_evidence_, found.log_evidence, 1e-10)
    for j in range(12):
        for other in (1, 1e2, 1e4) if pruned[j] else precision[j] * np.array([0.99, 1.01]):
            changed = np.where(np.arange(12) == j, other, precision)
            assert posterior(X, y, changed, **noise).log_evidence < model.log_evidence_


@every_kind
def test_sequential_equals_batch_and_weights_equal_repeats(model):
    X, y = regression(noise=1)
    weights = np.arange(1, 41) % 3
    expected = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    for found in (
        clone(model).fit(sparse.csr_array(X), y, weights),
        streamed(clone(model), X, y, weights, rows=1),
    ):
        assert_close(parameters(found), parameters(expected), 1e-10)
        assert_close(found.coef_cov_, expected.coef_cov_, 1e-10)
        assert_close(found.log_evidence_, expected.log_evidence_, 1e-10)


def test_a_posterior_serves_as_the_next_prior():
    X, y = regression(noise=1)
    first = BayesianRegression(2, 3, fit_intercept=False).fit(X[:9], y[:9])
    second = BayesianRegression(np.linalg.inv(first.coef_cov_), 3, first.coef_, fit_intercept=False)
    whole = clone(first).fit(X, y)
    assert_close(second.fit(X[9:], y[9:]).coef_, whole.coef_, 1e-12)
    assert_close(first.log_evidence_ + second.log_evidence_, whole.log_evidence_, 1e-12)


@every_kind
def test_each_target_is_fitted_as_if_alone(model):
    X, Y = regression(300, 30, targets=3, noise=20)
    both = clone(model).set_params(n_jobs=2).fit(X, Y)
    np.testing.assert_array_equal(clone(model).set_params(n_jobs=1).fit(X, Y).coef_, both.coef_)
    for k in range(3):
        one = clone(model).fit(X, Y[:, k])
        assert_close(both.coef_cov_[k], one.coef_cov_, 1e-10)
        assert_close(np.array(both.predict_interval(X))[..., k], one.predict_interval(X), 1e-10)
    coef, intercept = both.sample_coef(4, return_intercept=True)
    assert (coef.shape, intercept.shape) == ((4, 3, 30), (4, 3))


@pytest.mark.once
@pytest.mark.parametrize("noise", [{"noise_precision": 4.0}, {"noise_prior": (6.0, 3.0)}], ids=str)
def test_samples_follow_the_prior_and_then_the_posterior(noise):
    X, y = regression(6)
    model = BayesianRegression(MATRIX, prior_mean=1.0, **noise)
    draws = model.sample_coef(200_000, random_state=0)
    assert_close(draws.mean(axis=0), np.ones(3), 0.01)
    assert_close(np.cov(draws.T), np.linalg.inv(MATRIX) * (0.6 if model.noise_prior else 1), 0.02)

    coef, intercept = model.fit(X + 2, y).sample_coef(
        200_000, random_state=0, return_intercept=True
    )
    expected = posterior(X + 2, y, MATRIX, mean=1.0, **noise)
    draws = np.c_[intercept, coef]
    assert_close(draws.mean(axis=0), expected.mean, 0.01)
    assert_close(np.cov(draws.T), expected.scale * stats.t(expected.df).var(), 0.02)


@pytest.mark.once
@pytest.mark.parametrize(
    ("model", "n"),
    [
        (BayesianRegression(1.0, noise_prior=(3, 2)), 4),
        (BayesianRegression(), 150),
    ],
    ids=repr,
)
def test_intervals_cover(model, n):
    """Each target is a world of its own, with parameters drawn from the Normal-Gamma prior."""
    rng, worlds = np.random.default_rng(0), 4000
    X = rng.standard_normal((n + 1, 3))
    noise = rng.gamma(3, 1 / 2, worlds) ** -0.5
    truth = 5 + X @ rng.standard_normal((3, worlds)) * noise
    Y = truth + noise * rng.standard_normal(truth.shape)
    model.fit(X[1:], Y[1:])
    for kind, actual in (("prediction", Y[0]), ("confidence", truth[0])):
        lower, upper = model.predict_interval(X[:1], kind=kind)
        assert np.mean((lower < actual) & (actual < upper)) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior_precision": 0}, "prior_precision is not positive definite"),
        ({"prior_precision": [1, -1, 1]}, "prior_precision is not positive definite"),
        ({"prior_precision": 2 - np.eye(3)}, "prior_precision is not positive definite"),
        ({"prior_precision": np.tri(3)}, "not symmetric"),
        ({"prior_precision": [1, 2]}, r"each feature \(3\)"),
        ({"prior_precision": np.nan}, "finite"),
        ({"prior_precision": "ARD"}, "'ard'"),
        ({"noise_precision": 0}, "noise_precision must be above zero"),
        ({"noise_prior": (1, 0)}, "noise_prior's rate"),
        ({"noise_prior": 1}, "pair"),
        ({"noise_prior": (1, 1), "noise_precision": 1}, "not both"),
        ({"prior_mean": [1, 2]}, "prior_mean must be"),
        ({"scaling": "z"}, "scaling"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        BayesianRegression(**options).fit(*regression())


def test_what_cannot_be_done_says_why():
    X, y = regression()
    with pytest.raises(ValueError, match="counts repeats"):
        BayesianRegression().fit(X, y, 1 / 40)
    with pytest.raises(ValueError, match="collinear"):
        BayesianRegression(1e-60, 1).fit(np.c_[X, X], y)
    for unit in (1e200, 1e-200):
        with pytest.raises(ValueError, match="out of float64's range"):
            BayesianRegression(1.0).fit(X, y * unit)
    with pytest.raises(MemoryError, match="posterior covariance"):
        BayesianRegression().fit(sparse.eye_array(40, 10**6), y)
    with pytest.raises(ValueError, match="compact"):
        BayesianRegression().fit(X, y).compact().predict(X, return_std=True)
    with pytest.raises(ValueError, match="depends on the data"):
        BayesianRegression().sample_coef(n_features=2)
    with pytest.raises(ValueError, match="n_features"):
        BayesianRegression(1.0).sample_coef()
    with pytest.raises(ValueError, match="positive definite"):
        BayesianRegression(2 - np.eye(3)).sample_coef()


@pytest.mark.parametrize("noise", [{"noise_precision": 4.0}, {"noise_prior": (2.0, 3.0)}], ids=str)
def test_the_summary_is_the_posterior(noise):
    X, y = regression(9, noise=3)
    model = BayesianRegression(MATRIX, **noise)
    expected = posterior(X + 3, y, MATRIX, **noise)
    marginals = stats.t(expected.df, expected.mean, np.sqrt(expected.scale.diagonal()))
    report = model.fit(X + 3, y).summary()
    assert_close(report.std, marginals.std(), 1e-11)
    assert_close(report.p_positive, marginals.sf(0), 1e-11)
    assert_close(report.conf_int(0.9).T, marginals.interval(0.9), 1e-11)
    assert report.to_dict()["log_evidence"] == model.log_evidence_
    assert "P(> 0)" in str(report)
    assert_close(model.fit(X + 3, np.c_[-y, y]).summary().std[1], report.std, 1e-12)


def test_a_precise_observation_has_the_interval_of_the_mean():
    X, y = regression()
    model = BayesianRegression().fit(X, y)
    expected = model.predict_interval(X, kind="confidence")
    assert_close(model.predict_interval(X, sample_weight=1e30), expected, 1e-14)
