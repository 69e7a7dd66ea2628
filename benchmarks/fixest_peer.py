"""fixest, in R, and pyfixest. Each call gives the slopes and then their standard errors."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import gramfit as gf
from timing import Call


def fixest(formula: str, frame: Any, clusters: str | None = None) -> Call:
    """R holds the frame and waits, so only the fit is timed."""
    script = shutil.which("Rscript")
    if (
        not script
        or subprocess.run([script, "-e", "library(fixest)"], capture_output=True).returncode
    ):
        raise ImportError("R's fixest is not installed", name="fixest")
    with tempfile.TemporaryDirectory() as folder:
        for name, column in frame.items():
            if column.dtype.kind in "fi":
                kind = "f8" if column.dtype.kind == "f" else "i4"
                column.to_numpy(kind).tofile(Path(folder, f"{name}.{kind}"))
            else:
                Path(folder, f"{name}.txt").write_text("\n".join(column) + "\n")
        options = [folder, formula, clusters or "", str(gf.build_info()["threads"])]
        command = [script, str(Path(__file__).with_name("fixest.R")), *options]
        r = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

        def call() -> np.ndarray:
            print(file=r.stdin, flush=True)
            return np.array(r.stdout.readline().split(), float)

        call()  # It has read the files after this.
    return call


def pyfixest(demeaner: str, formula: str, frame: Any, clusters: str | None = None) -> Call:
    import pyfixest as pf

    options = {
        "vcov": {"CRV1": clusters} if clusters else "iid",
        "demeaner": getattr(pf, demeaner)(),
        "fixef_rm": "none",
        "copy_data": False,
        "lean": True,
    }

    def call() -> np.ndarray:
        fit = pf.feols(formula, frame, **options)
        return np.concatenate([fit.coef(), fit.se()])

    return call
