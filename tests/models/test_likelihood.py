"""The likelihood at any parameters, from rows and from moments."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gramfit as gf
from gramfit import reference
from samples import D, assert_same_fit


def test_terms_are_gaussian_log_densities(data, rng):
    (X, y), weights, params = data, rng.uniform(0.5, 2, 200), np.arange(4.0)
    expected = stats.norm.logpdf(y, X @ params[1:], 2 / np.sqrt(weights))
    X[3, 0], weights[9], expected[[3, 9]] = np.nan, 0, (np.nan, 0)
    options = {"weights": weights, "missing": "drop", "log_sigma": np.log(2)}
    assert_allclose(gf.log_likelihood(X, y, params, pointwise=True, **options), expected, 1e-13)
    assert_allclose(gf.log_likelihood(X, y, params, **options), np.nansum(expected), 1e-13)


@pytest.mark.parametrize("sigma", [0, 0.0, -1.0])
def test_a_sigma_that_is_not_positive_gives_minus_infinity(sigma):
    params = np.array([1.0, 2])
    assert gf.log_likelihood(*D, params, sigma) == -np.inf
    assert gf.moments(*D).log_likelihood(params, sigma) == -np.inf
    assert_array_equal(gf.moments(*D).log_likelihood([params] * 2, [sigma, 1]) == -np.inf, [1, 0])


def outcome(call, *arguments, **options):
    try:
        result = call(*arguments, **options)
    except (TypeError, ValueError) as error:
        return type(error), str(error)
    return type(result), np.asarray(result).tolist()


POINTS = {
    "plain": np.array([1.0, 2]),
    "strided": np.array([1.0, 0, 2])[::2],
    "swapped": np.array([1, 2], ">f8"),
    "unaligned": np.frombuffer(b"." + np.array([1.0, 2]).tobytes(), offset=1),
    "masked": np.ma.array([1.0, 2], mask=[False, True]),
    "infinite": np.array([1, np.inf]),
    "long": np.ones(3),
    "column": np.ones((2, 1)),
}


@pytest.mark.parametrize("point", POINTS.values(), ids=POINTS)
@pytest.mark.parametrize("y", [D[1], D[1][:, None], np.c_[D]], ids=["vector", "column", "two"])
@pytest.mark.parametrize("intercept", [True, False, 1])
def test_shortcuts_equal_the_general_path(point, y, intercept):
    """A sigma that is no Python float goes the general way."""
    calls = gf.moments(D[0], y).log_likelihood, lambda *a, **o: gf.log_likelihood(D[0], y, *a, **o)
    for call in calls:
        for name in ("sigma", "log_sigma"):
            for value in (2.0, 0.0, np.inf, np.nan):
                quick, general = (
                    outcome(call, point, intercept=intercept, **{name: scale})
                    for scale in (value, np.float32(value))
                )
                assert quick == general


def test_one_target_in_a_column_takes_a_plain_point():
    column, vector = gf.moments(D[0], D[1][:, None]), gf.moments(*D)
    assert column.log_likelihood([1, 2], 1) == gf.log_likelihood(*D, [1, 2], 1)
    assert_array_equal(column.hessian([1, 3], 1), vector.hessian([1, 3], 1))


def test_labelled_params_are_matched_by_name(data):
    X, y = pd.DataFrame(data[0], columns=list("abc")), data[1]
    params = pd.Series([0.5, 1, -2, 0.1], ["intercept", "a", "b", "c"])
    moments, expected = gf.moments(X, y), gf.log_likelihood(X, y, params.to_numpy(), 1.0)
    for call in (moments.log_likelihood, lambda *point: gf.log_likelihood(X, y, *point)):
        for same in (
            params[::-1],
            params.reset_index(drop=True),
            params.set_axis(["const", *"abc"]),
        ):
            assert_allclose(call(same, 1.0), expected, 1e-13)
        with pytest.raises(ValueError, match="params has 'b' where the model has 'a'"):
            call(params.set_axis(["const", *"bac"]), 1.0)
    batch = {name: [value] * 2 for name, value in params[::-1].items()}
    for frame in (pd.DataFrame, pl.DataFrame):
        assert_allclose(moments.log_likelihood(frame(batch), 1.0), [expected] * 2, 1e-13)

    Y, both = pd.DataFrame({"u": y, "v": -y}), pd.DataFrame({"v": -params, "u": params})[::-1]
    sigma = pd.Series({"v": 2.0, "u": 1.0})
    each = [expected, gf.log_likelihood(X, y, params, 2.0)]
    assert_allclose(gf.log_likelihood(X, Y, both, sigma), each, 1e-13)
    assert_allclose(gf.moments(X, Y).log_likelihood(both, sigma), each, 1e-13)


def test_curvature_at_the_optimum():
    moments = gf.moments(*D)
    assert_allclose(
        moments.hessian([1, 2], 1), -np.array([[4, 6, 0], [6, 14, 0], [0, 0, 8]]), atol=1e-14
    )
    assert_array_equal(moments.gradient([1, 2], 1), 0)


@pytest.mark.parametrize("p", [1, 3, 8, 9, 20])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("scale", ["sigma", "log_sigma"])
def test_derivatives_match_finite_differences(p, intercept, scale, rng):
    X, y = rng.normal(size=(90, p)) + 1, rng.normal(size=90)
    options = {"weights": rng.uniform(0.5, 2, 90), "counts": rng.uniform(0, 3, 90)}
    moments, point = gf.moments(X, y, **options), np.r_[rng.normal(size=p + intercept), 1.3]

    def at(method, points):
        return method(points[..., :-1], intercept=intercept, **{scale: points[..., -1][()]})

    sigma = 1.3 if scale == "sigma" else np.exp(1.3)
    expected = reference.log_likelihood(X, y, point[:-1], sigma, intercept=intercept, **options)
    assert_allclose(at(moments.log_likelihood, point), expected, 1e-13)
    steps = 1e-5 * np.eye(len(point))
    for function, derivative in [
        (moments.log_likelihood, moments.gradient),
        (moments.gradient, moments.hessian),
    ]:
        numeric = (at(function, point + steps) - at(function, point - steps)) / 2e-5
        assert_allclose(at(derivative, point), numeric, 1e-6, 1e-5)


def test_no_cancellation_near_the_optimum(rng):
    X = rng.normal(size=(500, 2)) + 1e6
    y = X @ [3, -1] + 1e-7 * rng.normal(size=500)
    fit = gf.fit(X, y)
    expected = gf.log_likelihood(X, y, fit.params, fit.sigma)
    assert_allclose(gf.moments(X, y).log_likelihood(fit.params, fit.sigma), expected, 1e-12)


def test_batches_and_targets(data, rng):
    X, Y = data[0], rng.normal(size=(200, 2))
    params, sigmas = rng.normal(size=(5, 4, 2)), rng.uniform(1, 2, (5, 2))
    expected = [gf.log_likelihood(X, Y, *point) for point in zip(params, sigmas, strict=True)]
    assert_allclose(gf.moments(X, Y).log_likelihood(params, sigmas), expected, 1e-13)
    assert gf.moments(X, Y).hessian(params, sigmas).shape == (5, 5, 5, 2)
    with pytest.raises(ValueError, match="a sigma for each point"):
        gf.moments(X, Y[:, 0]).log_likelihood(params[..., 0], sigmas[:3, 0])


@pytest.mark.parametrize("columns", [[2, 0], [1], [], [-1], [True, False, True]])
def test_any_subset_refits_without_the_data(data, columns):
    X, y = data
    assert_same_fit(gf.moments(X, y).fit(columns=columns), gf.fit(X[:, columns], y))


def test_a_subset_keeps_its_names_and_refuses_others(data):
    moments = gf.moments(*data)
    assert moments.fit(columns=["x2"]).names == ("intercept", "x2")
    for columns in ([3], ["age"]):
        with pytest.raises(ValueError, match="there is no column"):
            moments.fit(columns=columns)


@pytest.mark.parametrize("p", [2, 30])
def test_a_gap_in_one_target_drops_the_row_for_all(p, rng):
    X, Y = rng.normal(size=(900, p)), rng.normal(size=(900, 2))
    Y[600, 1] = np.nan
    fit = gf.fit(X, Y, missing="drop")
    assert_allclose(
        gf.log_likelihood(X, Y, fit.params, fit.sigma, missing="drop"), fit.log_likelihood
    )
    assert np.isnan(
        gf.log_likelihood(X, Y, fit.params, 1, missing="drop", pointwise=True)[600]
    ).all()
