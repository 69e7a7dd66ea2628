"""Tests of hypotheses, intervals and the summary."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gramfit as gf
from samples import D


def test_intervals_and_tests_match_statsmodels(data, rng):
    (X, y), weights = data, rng.uniform(0.5, 2, 200)
    fit, peer = gf.fit(X, y, weights=weights), sm.WLS(y, sm.add_constant(X), weights).fit()
    prediction = peer.get_prediction(sm.add_constant(X), weights=weights)
    assert_allclose(fit.interval(X, level=0.8, weights=weights), prediction.conf_int(True, 0.2))
    assert_allclose(fit.interval(X, kind="mean"), prediction.conf_int())
    R, r = np.array([[1.0, 1, 0, 0], [0, 0, 1, -2]]), [1.4, -2]
    expected = peer.f_test((R, r))
    assert_allclose(fit.test(R, r), [expected.fvalue, expected.pvalue, 2, 196])
    assert_allclose(fit.test([*R, R[0] + R[1]], [*r, sum(r)]), fit.test(R, r))
    with pytest.raises(ValueError, match="contradict"):
        fit.test([R[0], R[0]], [0, 1])


def test_p_values_keep_their_digits_in_the_far_tail():
    fit = gf.fit([-1, 0, 1], [-1e12, 1, 1e12])  # One degree of freedom: Cauchy's law.
    assert_allclose(fit.p_values[1], 2 / np.pi * np.arctan(1 / fit.t_values[1]), 1e-12)


def test_a_hypothesis_keeps_its_digits_on_timestamps(data):
    k, y = np.arange(200.0), data[1]
    far, near = gf.fit(1.7e12 + k, y), gf.fit(k, y)
    assert_allclose(far.test([1, 1.7e12 + 50], 0.3), near.test([1, 50], 0.3), 1e-10)


def test_the_interval_is_narrowest_at_the_mean():
    x = np.linspace(499, 504, 51)
    assert x[np.diff(gf.fit(D[0] + 500, D[1]).interval(x)).argmin()] == 501.5


def test_intervals_cover_95_percent(rng):
    X, truth, runs = rng.normal(size=(12, 2)), np.array([1.0, 2, 0]), 20_000
    mean = truth[0] + X @ truth[1:]
    fit = gf.fit(X, mean[:, None] + rng.normal(size=(12, runs // 2)))
    for bounds, value in [
        (fit.conf_int(), truth[:, None]),
        (fit.interval(X, kind="mean"), mean[:, None]),
        (fit.interval(X), mean[:, None] + rng.normal(size=(12, runs // 2))),
    ]:
        assert_allclose(
            ((bounds[:, 0] < value) & (value < bounds[:, 1])).mean(axis=1), 0.95, atol=0.008
        )


def test_compare_matches_statsmodels(data):
    X, y = data
    small, large = gf.fit(X[:, :2], y), gf.fit(X, y)
    narrow, wide = (sm.OLS(y, sm.add_constant(part)).fit() for part in (X[:, :2], X))
    expected = [*wide.compare_lr_test(narrow)[:2], *wide.compare_f_test(narrow), 196]
    assert_allclose(
        gf.compare(small, large), [*expected, wide.aic - narrow.aic, wide.bic - narrow.bic]
    )
    assert gf.compare(gf.fit(X, y, intercept=False), large).df_num == 1


def test_compare_refuses_what_cannot_be_compared(data):
    X, y = data
    for small, message in [
        (gf.fit(X[1:, :2], y[1:]), "different rows"),
        (gf.fit(X[:, :2], y + 1e-6), "different responses"),
        (gf.fit(X[:, :2], y, weights=np.linspace(0.5, 1.5, 200)), "different weights"),
        (gf.fit(X, y), "nested"),
        (gf.fit(X[:, :2], y, cov="HC1"), "classical covariance"),
    ]:
        with pytest.raises(ValueError, match=message):
            gf.compare(small, gf.fit(X, y))


def test_summary_keeps_names_as_text_and_columns_in_line(data):
    frame = pd.DataFrame(data[0], columns=["<script>&", "面積", "a\n\x1b[2Jb"]).assign(zero=0.0)
    with pytest.warns(gf.RankWarning, match="'zero'"):
        summary = gf.fit(frame, pd.Series(data[1], name="<b>y")).summary()
    assert repr(summary) == str(summary)
    assert "\x1b" not in summary
    rows = summary.splitlines()[3:8]
    assert rows[4].split() == ["zero", "aliased"]
    assert len(rows[1].rstrip(" *")) == len(rows[2].rstrip(" *")) + 2
    html = summary._repr_html_()
    assert "&lt;script&gt;&amp;" in html
    assert "<script>" not in html
    assert "<b>y" not in html


def test_a_labelled_restriction_is_matched_by_name(data):
    fit = gf.fit(*data)
    labelled = pd.Series({"x2": 0, "x0": 1, "intercept": 0, "x1": -1})
    assert fit.test(labelled) == fit.test(labelled.to_frame().T) == fit.test([0, 1, -1, 0])
