"""The libraries of the `formula` extra."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gramfit._extras import require

formulaic = require("formulaic", "formula")
formulaic_transforms = require("formulaic.transforms", "formula")
pandas = require("pandas", "formula")

_turn = [threading.RLock()]
if sys.platform != "win32":
    os.register_at_fork(after_in_child=lambda: _turn.append(threading.RLock()))


@contextmanager
def evaluating() -> Iterator[None]:
    """One thread at a time, since pandas' `catch_warnings` leaves filters behind if two overlap.

    numpy stays quiet, because a value that is not finite is reported with its row.
    """
    with _turn[-1], np.errstate(all="ignore"):
        yield
