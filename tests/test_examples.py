"""The examples, and the code in the documents."""

import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from manual import PAGES, with_output
from samples import ROOT


def output_of(example):
    return subprocess.check_output([sys.executable, ROOT / "examples" / example], text=True)


def numbers_after(label, text):
    return np.array(
        re.findall(r"-?\d+\.\d+", re.search(f"^{label}(.*)", text, re.MULTILINE)[1]), float
    )


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_house_prices():
    text = output_of("house_prices.py")
    assert_allclose(
        numbers_after("Parameters", text),
        [21329.2238, 0.091078, 38.843748, -0.204903, -412.516992],
        1e-8,
    )
    assert "Log-likelihood: -3765.562555" in text
    assert "Best noise model: student_t" in text


def test_the_optimiser_and_the_sampler_find_the_closed_form():
    text = output_of("optimise_and_sample.py")
    assert_allclose(numbers_after("optimiser", text), numbers_after("closed form", text), 1e-4)
    assert_allclose(numbers_after("posterior", text), numbers_after("standard errors", text), 0.05)


def test_the_parquet_stream_recovers_the_tariff():
    text = output_of("parquet_stream.py")
    assert_allclose(
        [numbers_after(name, text)[0] for name in ("intercept", "km", "minutes")],
        [3, 1.5, 0.4],
        2e-3,
    )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_page_shows_what_its_code_prints_and_draws(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    assert with_output(page) == text
    assert {path.name for path in tmp_path.iterdir()} == set(re.findall(r"pictures/(.*?)\)", text))


def test_cpp_and_cmake_in_the_manual_are_the_example_files():
    shown = blocks(ROOT / "docs/cpp.md", "(?:cpp|cmake)")
    for path in (ROOT / "examples/cpp").iterdir():
        assert path.read_text() in shown, path.name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
