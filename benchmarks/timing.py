"""Times contenders against each other in one run, after checking each one's answer."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Call = Callable[[], Any]
OURS = "gramfit"


@dataclass
class Job:
    """Each peer is a function that sets it up and returns a call, which returns its answer."""

    ours: Call
    peers: dict[str, Callable[[], Call]]
    also: dict[str, Callable[[], Call]] = field(default_factory=dict)
    """Timed and shown, but not among those that the ratio is taken against."""
    answer: Callable[[Any], Any] = np.asarray
    """Reduces what a call returns to numbers that can be compared."""
    expected: Any = None
    """What ours must give, found without gramfit. Without it, a peer must be there to agree."""
    unchecked: tuple[str, ...] = ()
    """Contenders that do another job, or lose its digits. All others must agree with ours."""
    tolerance: float = 1e-6
    arrays: tuple[np.ndarray, ...] = ()
    """What has to be read, for the limit of bandwidth."""
    multiply_adds: float = 0
    note: str = ""

    def contender(self, name: str) -> Call:
        return self.ours if name == OURS else (self.peers | self.also)[name]()

    def check(self, results: dict[str, Any]) -> None:
        """Holds the contenders' results, ours among them, against an answer that is not their own.

        Raises ImportError if no peer ran and nothing else can vouch for ours.
        """
        answers = {name: self.answer(result) for name, result in results.items()}
        ours = answers.pop(OURS)
        if self.expected is not None:
            self._assert_close(ours, self.expected, OURS)
        elif not answers.keys() & (self.peers.keys() - set(self.unchecked)):
            raise ImportError("no peer can check the answer", name=" or ".join(self.peers))
        for name, answer in answers.items():
            if name in self.unchecked:
                assert np.isfinite(answer).all(), name
            else:
                self._assert_close(answer, ours, name)

    def _assert_close(self, answer: Any, wanted: Any, name: str) -> None:
        assert np.isfinite(wanted).any(), f"{name} is compared with no number"
        slack = self.tolerance * np.nanmax(np.abs(wanted))
        np.testing.assert_allclose(answer, wanted, rtol=0, atol=slack, err_msg=name)


Suite = dict[str, Callable[[], Job]]


def race(calls: dict[str, Call], rounds: int = 3) -> dict[str, float]:
    """The best, over interleaved rounds, of each call's median time in a burst."""
    best: dict[str, float] = {}
    for _ in range(rounds):
        for name, call in calls.items():
            if best.get(name, 0) < 2:
                best[name] = min(best.get(name, np.inf), _burst(call))
    return best


def _burst(call: Call) -> float:
    time.sleep(0.25)  # The last contender's threads spin for a while after it returns.
    first = _time(call, 1)
    if first > 0.5:
        return first
    batch = max(1, int(2e-4 / _time(call, 1)))
    times, deadline = [], time.perf_counter() + 0.06
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(_time(call, batch))
    return statistics.median(times)


def _time(call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count
