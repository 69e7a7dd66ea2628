"""What the graph of a Dask collection shows of the order of its rows.

A lazy collection shows its shuffles. A persisted one has lost its tasks, but three things remain:
its keys are named after its last steps, parts cut from one pandas frame share their index, and a
cluster's scheduler remembers the tasks so that it can make lost parts again.
"""

from __future__ import annotations

import re
import sys
from typing import Any, NamedTuple

from gramfit._extras import require
from gramfit._input.arrays import package_of

_SHUFFLE = re.compile("(disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin")
"""How Dask names the tasks that deal out a frame's rows. An array's "shuffle" keeps its order."""
_SOURCE = re.compile(
    "read_|frompandas|array-|(standard_)?normal-|uniform-|random|arange-|linspace-|ones|from-zarr"
)
"""Begins the name of parts whose steps lead back to the data, so that no shuffle came before."""
_FRAME_TO_ARRAY = re.compile("(^|-)(values|to_records)-[0-9a-f]+$")
"""Ends the name of an array that was made from a frame by its last step."""


class History(NamedTuple):
    shuffles: frozenset[str]
    persisted: dict[str, dict[Any, Any]]
    """For each name that does not show a source, the parts in memory or their futures, by key."""
    arrays: frozenset[str]
    """The names that make a frame of an array and do not show its source."""
    of_frame: bool
    """Whether some step makes an array of a frame."""


def history_of(collection: Any) -> History:
    names, persisted = set(), dict[str, dict[Any, Any]]()
    for key, task in collection.__dask_graph__().items():
        if not isinstance(key, tuple):
            continue
        name = str(key[0])
        names.add(name)
        part = task.value if type(task).__name__ == "DataNode" else task
        if package_of(part) in ("numpy", "pandas", "distributed") and not _SOURCE.match(name):
            persisted.setdefault(name, {})[key] = part
    arrays = (name for name in names if "-from-dask-array-" in name and not _SOURCE.match(name))
    shuffles = frozenset(filter(_SHUFFLE.search, names))
    return History(shuffles, persisted, frozenset(arrays), any(map(_FRAME_TO_ARRAY.search, names)))


def may_hide_a_shuffle_from(history: History, other: History) -> bool:
    """Whether an array was persisted, and another comes from a frame without passing through it."""
    own = (parts for name, parts in history.persisted.items() if name not in other.persisted)
    return other.of_frame and any(package_of(next(iter(p.values()))) == "numpy" for p in own)


def may_be_shuffled_arrays(histories: list[History]) -> bool:
    """Whether frames were made of separate arrays that may each have their own order."""
    return len({history.arrays for history in histories if history.arrays}) > 1 and _has_frames()


def may_be_shuffled_apart(histories: list[History]) -> bool:
    """Whether persisted parts that the collections do not share may each have their own order."""
    sources = [history.persisted for history in histories]
    apart = {
        name: [parts[key] for key in sorted(parts)]
        for source in sources
        for name, parts in source.items()
        if not all(name in other for other in sources)
    }
    kinds = {name: package_of(parts[0]) for name, parts in apart.items()}
    futures = [part for name in apart if kinds[name] == "distributed" for part in apart[name]]
    if futures and any(map(_SHUFFLE.search, _earlier_tasks(futures))):
        return True
    # Once it is computed further, such an array looks like any other.
    arrays = [name for name in apart if kinds[name] == "numpy"]
    if len(arrays) > 1 and _has_frames():
        return True
    if any(map(_FRAME_TO_ARRAY.search, arrays)):
        return True
    frames = [apart[name] for name in apart if kinds[name] == "pandas"]
    return bool(frames) and not _cut_from_one_frame(frames)


def _has_frames() -> bool:
    """Only frames are shuffled. A shuffle by tasks leaves no other trace in the process."""
    return "dask.dataframe" in sys.modules


def _cut_from_one_frame(frames: list[list[Any]]) -> bool:
    first, *others = frames
    return bool(others) and all(
        len(other) == len(first)
        and all(a.index.is_(b.index) for a, b in zip(first, other, strict=True))
        for other in others
    )


def _earlier_tasks(futures: list[Any]) -> list[str]:
    """The names of all the tasks that led to these parts."""

    # A local function is sent whole, so the scheduler need not have gramfit.
    def walk(keys: list[Any], dask_scheduler: Any) -> list[str]:
        seen = {dask_scheduler.tasks[key] for key in keys}
        waiting = list(seen)
        while waiting:
            earlier = waiting.pop().dependencies - seen
            seen |= earlier
            waiting += earlier
        return list({str(task.key[0]) for task in seen if isinstance(task.key, tuple)})

    require("distributed", "dask").wait(futures)  # Until then the scheduler may not know them.
    names: list[str] = futures[0].client.run_on_scheduler(walk, [part.key for part in futures])
    return names
