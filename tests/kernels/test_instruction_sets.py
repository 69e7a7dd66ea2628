import os
import subprocess
import sys

import pytest

import gramfit as gf
from samples import ROOT

OTHERS = [isa for isa in gf.build_info()["available_isas"] if isa != gf.build_info()["isa"]]
KERNEL_TESTS = [
    "tests/solve/test_parity.py",
    "tests/solve/test_accuracy.py",
    "tests/solve/test_rank.py",
    "tests/solve/test_weak_columns.py",
    "tests/models/test_likelihood.py",
    "tests/models/test_predictions.py",
    "tests/many/test_groups.py",
    "tests/many/test_rolling.py",
    "tests/inference/test_covariance.py",
]


def run(isa, *arguments, adders=""):
    env = os.environ | {"GRAMFIT_ISA": isa, "GRAMFIT_ADDERS": adders}
    return subprocess.run(
        [sys.executable, *arguments], env=env, cwd=ROOT, capture_output=True, text=True
    )


@pytest.mark.parametrize("isa", OTHERS)
def test_kernel_tests_pass_on_the_other_builds(isa):
    assert (
        run(isa, "-c", "import gramfit; print(gramfit.build_info()['isa'])").stdout.strip() == isa
    )
    done = run(isa, "-m", "pytest", "-qx", *KERNEL_TESTS, "-k", "not 400")
    assert done.returncode == 0, done.stdout[-4000:]


@pytest.mark.parametrize(
    ("isa", "adders"),
    [
        (isa, adders)
        for isa in gf.build_info()["available_isas"]
        for adders in (["shared"] if isa == "baseline" else ["own", "shared"])  # It never pairs.
    ],
)
def test_panels_with_each_kind_of_adder(isa, adders):
    done = run(isa, "-m", "pytest", "-qx", "tests/kernels/test_panels.py", adders=adders)
    assert done.returncode == 0, done.stdout[-4000:]


def test_the_best_build_is_the_default():
    code = "import gramfit; i = gramfit.build_info(); assert i['isa'] == i['available_isas'][-1]"
    assert run("", "-c", code).returncode == 0


def test_an_unknown_build_is_refused():
    assert "GRAMFIT_ISA is 'avx9'" in run("avx9", "-c", "import gramfit").stderr
