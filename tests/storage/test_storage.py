"""Stored values. The files in stored/ were written by releases; they are never rewritten."""

import json
import pickle
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from samples import ROOT, D

STORED = ROOT / "tests/stored"


def sealed(body):
    return body + struct.pack("<Q", zlib.crc32(body))


def test_moments_of_version_1_open():
    for moments in (
        gf.Moments.from_bytes((STORED / "v1-moments.bin").read_bytes()),
        pickle.loads((STORED / "v1-moments.pickle").read_bytes()),
    ):
        fit = (moments + moments).fit()
        assert (moments.names, moments.nobs, moments.dropped) == (("面積",), 4, 1)
        assert_allclose([*fit.params, fit.log_likelihood / 2], [0.4, 2, -5.229467], 1e-6)


def test_results_of_version_1_open():
    found = pickle.loads((STORED / "v1-results.pickle").read_bytes())
    fit = found["fit"]
    assert (fit.names, fit.dropped) == (("intercept", "面積"), 1)
    assert_allclose([*fit.params, fit.log_likelihood], [0.4, 2, -5.229467], 1e-6)
    assert_allclose(fit.interval(D[0]), gf.fit(*D, weights=[1, 4, 4, 1]).interval(D[0]))
    assert_allclose(found["HC3"].cov, gf.fit(*D, cov="HC3").cov)
    assert_allclose([*found["map"].params, found["map"].alpha], [2.5, 1, 5])
    assert_allclose(found["laplace"].scale, 1)
    assert_allclose(found["groups"].predict([1.0], groups=["b"]), [6])
    assert_allclose(found["groups"].cov[0], gf.fit(*D).cov)


V1 = STORED / "v1"
ANSWERS = json.loads((V1 / "answers.json").read_text("utf-8"))
OWN = {
    "map": "alpha sigma log_evidence rss effective_params",
    "student_t": "scale df aic",
    "laplace": "scale aic",
}


def answers(name, value, d):
    X = d[["a", "面積"]]
    if name.startswith("formula"):
        rows = value.predict(d[::-1]), value.interval(d[:3]), value.residuals(d)
        return [value.params, value.cov, *rows]
    if name.startswith("sklearn"):
        return [value.coef_, value.predict(X), value.partial_fit(X[:9], d.y[:9]).coef_]
    if name == "moments":
        doubled = (value + value).fit().std_errors
        return [doubled, value.fit_map(2.0).params, value.log_likelihood(np.ones(3), 2.0)]
    if name == "groups":
        return [value.params, value.cov, value.sigma, value.predict(X, groups=d.g)]
    if name == "rolling":
        return [value.params, value.std_errors, value.r2, value.nobs]
    numbers = [getattr(value, n) for n in OWN.get(name, "rss r2 aic f_statistic df_test").split()]
    return [value.params, value.cov, value.p_values, value.predict(d), *numbers]


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.parametrize("stored_again", [False, True])
def test_every_kind_of_version_1_answers_as_it_did(name, stored_again):
    if name == "groups" and pd.__version__ < "3":
        pytest.skip("its keys are a series of pandas 3, which pandas 2 cannot open")
    d = pd.DataFrame(json.loads((V1 / "rows.json").read_text("utf-8")))
    value = pickle.loads((V1 / f"{name}.pickle").read_bytes())
    value = pickle.loads(pickle.dumps(value)) if stored_again else value
    for now, then in zip(answers(name, value, d), ANSWERS[name], strict=True):
        assert_allclose(now, np.array(then, float), rtol=1e-9, atol=1e-12)


def test_the_bytes_are_as_documented():
    header = b"GRAMFITM" + struct.pack("<6Q", 1, 1, 1, 0, 0, 1)
    pairs = [value for high in (4, 1.5, 4, 5, 10, 24) for value in (high, 0)]
    assert gf.moments(*D).to_bytes() == sealed(
        header + struct.pack("<17d", 4, 0, 4, 0, 1e-14, *pairs)
    )


def test_round_trips_lose_nothing(data, rng):
    X = pd.DataFrame(data[0] + 1e9, columns=["a", "", "é\0"])
    for y in (
        data[1],
        data[1][:, None],
        pd.DataFrame(rng.normal(size=(200, 2)), columns=list("uv")),
    ):
        moments = gf.moments(X, y)
        for copy in (
            gf.Moments.from_bytes(bytearray(moments.to_bytes())),
            pickle.loads(pickle.dumps(moments)),
        ):
            assert copy.to_bytes() == moments.to_bytes()
            assert copy.fit().summary() == moments.fit().summary()
        fit = gf.fit(X, y, cov="HC2")
        assert_array_equal(pickle.loads(pickle.dumps(fit)).interval(X), fit.interval(X))


def test_cut_altered_and_newer_bytes_are_refused(data):
    good = gf.moments(*data).to_bytes()
    for size in range(len(good)):
        with pytest.raises(ValueError, match="cut short"):
            gf.Moments.from_bytes(good[:size])
        with pytest.raises(ValueError, match="stored moments"):
            gf.Moments.from_bytes(good[:size] + bytes([good[size] ^ 4]) + good[size + 1 :])
    with pytest.raises(ValueError, match="version 3, newer"):
        gf.Moments.from_bytes(sealed(good[:8] + b"\3" + good[9:-8]))
    with pytest.raises(ValueError, match="corrupt"):
        gf.Moments.from_bytes(sealed(good[:16] + struct.pack("<Q", 16_000) + good[24:-8]))


@pytest.mark.filterwarnings("ignore")
def test_mutations_with_a_valid_checksum_are_refused_or_read_back(data, rng):
    good = gf.moments(pd.DataFrame(data[0], columns=list("abc")), data[1]).to_bytes()[:-8]
    refused = 0
    for _ in range(3000):
        body = bytearray(good[: len(good) - (rng.random() < 0.1) * rng.integers(40)])
        body[rng.integers(len(body))] = rng.integers(256)
        try:
            moments = gf.Moments.from_bytes(sealed(bytes(body)))
            assert moments.to_bytes() == sealed(bytes(body))
            moments.fit()
        except ValueError:
            refused += 1
    assert 300 < refused < 2700


def test_formulas_of_version_1_keep_the_arithmetic_that_they_were_fitted_with():
    """Each was wrong then, but new arithmetic beside the old coefficients would be worse."""
    for pickled, columns, predictions in pickle.loads((V1 / "arithmetic.pickle").read_bytes()):
        fit = pickle.loads(pickle.dumps(pickle.loads(pickled)))
        frame = {name: np.array(values, dtype) for name, (values, dtype) in columns.items()}
        assert_allclose(fit.predict(frame), predictions, atol=1e-9, err_msg=fit.formula)


def test_checks_and_tests_of_version_1_open():
    values, fields = pickle.loads((V1 / "answers_to_questions.pickle").read_bytes())
    for value, stored in zip(values, fields, strict=True):
        np.testing.assert_equal({name: getattr(value, name) for name in stored}, stored)
    assert len(values[0].plot().axes[0].collections[0].get_offsets()) == 40
