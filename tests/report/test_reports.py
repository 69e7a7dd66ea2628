"""What results print and draw."""

import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf

ODD = ["<b>a</b> & `c`", "x_1 | $2$ 50% *y*", "\\input{z}~^#[l](u)"]


@pytest.fixture
def named(data):
    index = pd.Index([f"$r_{i}" for i in range(200)])
    return pd.DataFrame(data[0], index, ODD), pd.Series(data[1], index, name="price")


def cells_of(html):
    class Reader(HTMLParser):
        def handle_starttag(self, tag, _):
            assert tag in ("div", "table", "thead", "tbody", "tr", "th", "td", "p", "br")

        def handle_data(self, text):
            cells.append(text)

    cells = []
    Reader().feed(html)
    return cells


def test_a_table_has_each_models_numbers(named):
    X, y = named
    fits = {"small": gf.fit(X[ODD[:1]], y, cov="HC1"), "ridge": gf.fit_map(X, y)}
    fits["t"] = gf.fit_student_t(X, y, df=4)
    rows = [re.split(r"\s{2,}", line) for line in str(gf.table(fits, digits=6)).splitlines()]
    assert rows[:2] == [["", "small", "ridge", "t"], ["Response", "price", "price", "price"]]
    place = [row[0] for row in rows].index(ODD[0])
    for row, name in ((place, "params"), (place + 1, "std_errors")):
        shown = [float(cell.strip("()*")) for cell in rows[row][1:]]
        assert_allclose(shown, [getattr(fit, name)[1] for fit in fits.values()], 1e-5)
    assert ["R-squared", f"{fits['small'].r2:.4f}"] in rows
    assert ["Standard errors", "HC1"] in rows
    assert ["Noise", "t(4)"] in rows


def test_names_stay_text_in_each_format(named):
    table = pickle.loads(pickle.dumps(gf.table({ODD[2]: gf.fit(*named)})))
    rendered = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(table.to_markdown())
    )
    for html in (table.to_html(), rendered):
        assert set(ODD) <= set(cells_of(html))
    latex = table.to_latex()
    assert r"x\_1 \textbar{} \$2\$ 50\% {*}y{*}" in latex
    assert r"\textbackslash{}input\{z\}\textasciitilde{}\textasciicircum{}\#{[}l{]}(u)" in latex
    assert r"\textless{}b\textgreater{}a\textless{}/b\textgreater{} \& " in latex
    assert "\x1b" not in repr(gf.fit_groups([1, 2], [1, 2], pd.Series([0, 0], name="\x1b[2J")))
    assert "\x1b" not in str(gf.table({"\x1b[2J\n": gf.fit(*named)}))


def test_a_table_of_other_things_is_refused(data):
    with pytest.raises(TypeError, match=r"\(2\) is a Moments"):
        gf.table([gf.fit(*data), gf.moments(*data)])
    with pytest.raises(ValueError, match="no fits"):
        gf.table([])


def test_a_category_folds_into_a_line(rng):
    frame = pd.DataFrame({"x": rng.normal(size=3000), "y": rng.normal(size=3000)})
    frame["g"], frame["h"] = np.arange(3000) % 300, list("abcdefg") * 428 + list("abcd")
    fit = gf.fit_formula("y ~ C(g) + x + h", frame)
    lines = fit.summary(fold=10).splitlines()
    assert len(lines) == len(fit.summary().splitlines()) - 298
    test = fit.anova().iloc[0]
    assert lines[4].split()[:6] == [
        "C(g)",
        "299",
        "columns",
        "F",
        f"{test.f_statistic:.4g}",
        f"{test.p_value:.3g}",
    ]
    assert "h[T.b]" in fit.summary(fold=10)
    assert "h[T.b]" not in fit.summary(fold=True)
    text = str(gf.table([fit, gf.fit_formula("y ~ x | g", frame)], fold=10))
    assert re.search(r"C\(g\) +299 columns\ng +absorbed", text)


def test_each_repr_has_names_and_plain_numbers(named):
    X, y = named
    fit = gf.fit(X, y)
    others = gf.fit_map(X, y), gf.fit_laplace(X, y), gf.moments(X, y), gf.fit_rolling(X, y)
    for result in (fit, *others, gf.select_columns(X, y)):
        assert ODD[0] in repr(result)
    numbers = fit.test([[0, 1, 0, 0]]), gf.compare(gf.fit(X[ODD[:1]], y), fit), fit.f_p_value
    checks = fit.influence(X, y), tuple(fit.check_noise(X, y))[:-3], gf.cross_validate(X, y)
    assert "np." not in repr([*numbers, *checks, *others, gf.select_columns(X, y).path])
    assert (
        len(repr(gf.fit(np.random.default_rng(0).normal(size=(900, 300)), np.ones((900, 50)))))
        < 900
    )


def test_the_worst_rows_are_labelled(named):
    X, y = named
    y.iloc[77] += 30
    fit = gf.fit(X, y)
    influence = pickle.loads(pickle.dumps(fit.influence(X, y)))
    assert_array_equal(influence.to_frame().loc[X.index, "studentized"], influence.studentized)
    assert repr(influence).splitlines()[2].startswith("$r_77 ")
    for figure, panels in ((influence.plot(), 2), (fit.check_noise(X, y).plot(), 3)):
        figure.canvas.draw()
        assert [axes.texts[0].get_text() for axes in figure.axes[:panels]] == ["$r_77"] * panels
        pyplot.close(figure)


def test_the_smoother_follows_a_curve(rng):
    x = rng.uniform(-1, 1, 4000)
    y = x + x**2 + 0.1 * rng.normal(size=4000)
    figure = gf.fit(x, y).check_noise(x, y).plot()
    fitted, smooth = figure.axes[0].lines[0].get_data()
    assert_allclose(smooth, (fitted - 1 / 3) ** 2 - 1 / 3, atol=0.06)
    pyplot.close(figure)


@pytest.mark.parametrize(("call", "law"), [(gf.fit_laplace, "laplace"), (gf.fit_student_t, "t")])
@pytest.mark.parametrize("level", [0.5, 0.95])
def test_a_robust_interval_covers_its_share(call, law, level, rng):
    X, weights = rng.normal(size=(60_000, 2)), rng.uniform(0.2, 5, 60_000)
    noise = rng.laplace(size=60_000) if law == "laplace" else rng.standard_t(3, 60_000)
    y = X @ [1, 2] + noise / np.sqrt(weights)
    fit = call(X[::2], y[::2], weights=weights[::2])
    lower, upper = fit.interval(X[1::2], level=level, weights=weights[1::2]).T
    assert abs(np.mean((lower < y[1::2]) & (y[1::2] < upper)) - level) < 0.01
