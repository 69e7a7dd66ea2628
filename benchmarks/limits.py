"""The machine's read bandwidth and multiply-add rate, by a small library built on the spot."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import gramfit as gf
from timing import race


@functools.cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "limits.so")
        flags = ["-std=c++20", "-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        flags += ["-mno-avx512f"] if gf.build_info()["isa"] == "avx2" else []
        source = Path(__file__).with_suffix(".cpp")
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", path], check=True)
        library = ctypes.CDLL(str(path))
    size, pointer = ctypes.c_size_t, ctypes.c_void_p
    library.read_memory.argtypes = [pointer, pointer, size, size, size, ctypes.c_bool]
    library.multiply_add.argtypes = [ctypes.c_double, size]
    library.multiply_add.restype = ctypes.c_double
    return library


def read_time(arrays: tuple[np.ndarray, ...]) -> float:
    """The least time in which the threads read these contiguous arrays."""
    addresses = np.array([array.ctypes.data for array in arrays], np.uintp)
    sizes = np.array([array.nbytes for array in arrays], np.uintp)
    repeats = max(1, int(1e9 // sizes.sum()))
    arguments = addresses.ctypes.data, sizes.ctypes.data, len(arrays), repeats
    read = functools.partial(_library().read_memory, *arguments, gf.build_info()["threads"])
    return min(race({"few": lambda: read(False), "many": lambda: read(True)}, 1).values()) / repeats


@functools.cache
def multiply_add_rate() -> float:
    call = functools.partial(_library().multiply_add, 0.5, gf.build_info()["threads"])
    return call() / race({"peak": call}, 5)["peak"]
