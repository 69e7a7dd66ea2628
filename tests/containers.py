"""The same columns in each library, and the memory that a call on them takes."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

LIBRARIES = {
    "pandas": pa.Table.to_pandas,
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas nullable": lambda table: table.to_pandas().convert_dtypes(),
    "polars": lambda table: pl.from_arrow(table, rechunk=False),
    "pyarrow": lambda table: table,
}

_MEASURE = """
import ctypes, re, sys
sys.path.insert(0, {folder!r})
import numpy as np
import gramfit as gf
from containers import LIBRARIES, pa, pd, pl

def status(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

pa.set_memory_pool(pa.system_memory_pool())  # Other pools keep freed pages, which hide a copy.
rng = np.random.default_rng(0)
{setup}
ctypes.CDLL(None).malloc_trim(0)
with open("/proc/self/clear_refs", "w") as control:
    control.write("5")  # The peak starts again from here.
before = status("VmRSS")
{call}
print(status("VmHWM") - before)
"""


def memory_added(setup, call):
    """The peak resident bytes that `call` adds. tracemalloc cannot see Arrow, Polars or C++."""
    if sys.platform != "linux":
        pytest.skip("reads the peak from /proc")
    folder = str(Path(__file__).parent)
    code = _MEASURE.format(folder=folder, setup=textwrap.dedent(setup), call=call)
    return int(subprocess.check_output([sys.executable, "-c", code]))
