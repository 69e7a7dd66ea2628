"""Cuts Dask collections into parts whose rows belong together.

Dask's own alignment joins by label even where labels repeat, as those of files without an index do.
And each evaluation of a shuffle has its own order of rows, so position means nothing across two.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import permutations, starmap
from typing import Any

import numpy as np

from gramfit._extras import require
from gramfit._input.arrays import same_labels
from gramfit._input.history import (
    history_of,
    may_be_shuffled_apart,
    may_be_shuffled_arrays,
    may_hide_a_shuffle_from,
)

dask = require("dask", "dask")


class UnpairedError(ValueError):
    """One way of pairing rows does not hold for these collections."""


def pairings(given: dict[str, Any]) -> Iterator[list[Any]]:
    """Ways to pair the rows, the cheapest first. Each is a list of delayed dicts like `given`.

    A way that does not hold raises `UnpairedError` when it is computed.
    """
    if hasattr(given["X"], "chunks"):
        yield _array_parts(given)
        return
    are_co_aligned = require("dask.dataframe.dask_expr._expr", "dask").are_co_aligned
    cut_alike = len({frame.npartitions for frame in given.values()}) == 1
    if cut_alike and are_co_aligned(*(frame.expr for frame in given.values())):
        yield _parts_of_one_frame(given)
        return
    histories = [history_of(frame) for frame in given.values()]
    if may_be_shuffled_arrays(histories):
        raise _hidden_order(given)
    shuffles = {history.shuffles for history in histories}
    if len(shuffles) == 1:
        hidden = may_be_shuffled_apart(histories) * sum(bool(h.persisted) for h in histories)
        yield _parts_by_position(given, cut_alike, shuffled=any(shuffles), hidden=hidden)
        doubted = [given["X"]] if hidden > 1 else []
    else:
        doubted = [f for f, past in zip(given.values(), histories, strict=True) if past.shuffles]
    # If no second partition repeats them, row numbers would pass for labels.
    if any(not frame.known_divisions and _was_renumbered(frame) for frame in doubted):
        raise ValueError(
            f"the rows of {', '.join(given)} cannot be paired: they were numbered after a shuffle, "
            "merge or sort that they may not share; take them all from one frame"
        )
    yield _parts_by_label(given)


def _hidden_order(names: Iterable[str]) -> ValueError:
    return ValueError(
        f"the rows of {', '.join(names)} cannot be paired: one was persisted as an array of its "
        "own, which hides whether a shuffle, merge or sort of a frame left it in its own order; "
        "persist one frame or one array, and take its columns after that"
    )


def _zipped(pieces: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(pieces, part, strict=True)) for part in zip(*pieces.values(), strict=True)]


def _array_parts(arrays: dict[str, Any]) -> list[dict[str, Any]]:
    X, blocks = arrays["X"], {}
    histories = {name: history_of(array) for name, array in arrays.items()}
    if may_be_shuffled_apart([history for history in histories.values() if history.persisted]):
        raise _hidden_order(arrays)
    if any(starmap(may_hide_a_shuffle_from, permutations(histories.values(), 2))):
        raise _hidden_order(arrays)
    for name, array in arrays.items():
        if array.ndim not in (1, 2):
            raise ValueError(f"{name} has {array.ndim} dimensions but must have 1 or 2")
        if histories[name].shuffles != histories["X"].shuffles:
            raise ValueError(
                f"X and {name} do not come from the same shuffle of a frame, so their rows may be "
                "in different orders; pass the frame's columns, or slice both from one array"
            )
        chunks = {1: -1} if array.ndim == 2 else {}
        if isinstance(X.shape[0] + array.shape[0], int):
            if array.shape[0] != X.shape[0]:
                raise ValueError(f"X has {X.shape[0]} rows but {name} has {array.shape[0]}")
            chunks[0] = X.chunks[0]
        elif array.numblocks[0] != X.numblocks[0]:
            raise ValueError(
                f"X and {name} are cut differently; call compute_chunk_sizes() on both"
            )
        # Optimising each array apart would fuse away the tasks that they share.
        blocks[name] = array.rechunk(chunks).to_delayed(optimize_graph=False).ravel()
    return _zipped(blocks)


def _partitions(frame: Any) -> list[Any]:
    # Dask's full optimiser merges small files, and how many depends on the columns that are read.
    return list(frame.to_delayed(optimize_graph=False))


def _parts_of_one_frame(frames: dict[str, Any]) -> list[Any]:
    """Row-wise functions of one frame. They become one expression, which reads it once."""
    X, *others = (frame.clear_divisions() for frame in frames.values())
    joint = X.map_partitions(
        _named, *others, names=tuple(frames), meta=X._meta, enforce_metadata=False
    )
    # Simplifying leaves unused columns unread, but may give each argument its own shuffle.
    simple = joint.simplify()
    count = len(history_of(simple).shuffles)
    parts = _partitions(joint if count and count > len(history_of(joint).shuffles) else simple)
    return [dask.delayed(_join_siblings)(part) for part in parts]


def _named(*parts: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return dict(zip(names, parts, strict=True))


def _join_siblings(part: dict[str, Any]) -> dict[str, Any]:
    return part if _indexes_agree(part) else _join(part)


def _parts_by_position(
    frames: dict[str, Any], cut_alike: bool, shuffled: bool, hidden: int
) -> list[Any]:
    """Frames whose indexes are equal from end to end."""
    # Only as they were written do frames share the tasks of a shuffle.
    pieces = {name: _partitions(f if shuffled else f.simplify()) for name, f in frames.items()}
    if not cut_alike:
        (sizes,) = dask.compute({n: list(map(dask.delayed(len), p)) for n, p in pieces.items()})
        pieces = {name: _recut(pieces[name], sizes[name], sizes["X"]) for name in pieces}
    return [dask.delayed(_check_order)(part, hidden) for part in _zipped(pieces)]


def _recut(pieces: list[Any], sizes: list[int], wanted: list[int]) -> list[Any]:
    """The same rows in pieces of the wanted sizes. The last takes any that are left over."""
    starts, cuts = np.cumsum([0, *sizes[:-1]]), np.cumsum([0, *wanted])
    cuts[-1] = max(cuts[-1], sum(sizes))
    firsts = np.searchsorted(starts, cuts[:-1], side="right") - 1
    ends = np.maximum(np.searchsorted(starts, cuts[1:]), firsts + 1)
    return [
        dask.delayed(_rows)(pieces[first:end], start - starts[first], stop - starts[first])
        for first, end, start, stop in zip(firsts, ends, cuts, cuts[1:], strict=False)
    ]


def _rows(pieces: list[Any], start: int, stop: int) -> Any:
    import pandas

    # An empty piece may have other types, and would turn integers into floats.
    return pandas.concat([piece for piece in pieces if len(piece)] or pieces).iloc[start:stop]


def _check_order(part: dict[str, Any], hidden: int) -> dict[str, Any]:
    """`hidden` frames may have been shuffled, so then the labels must tell the rows apart."""
    index = part["X"].index
    # Two runs of a shuffle give parts of the same sizes, which a shuffle and a read do not.
    blind = (hidden > 0 and not index.is_unique) or (hidden > 1 and _counts_rows(index))
    if blind or not _indexes_agree(part):
        raise UnpairedError(
            f"the rows of {', '.join(part)} cannot be paired: their indexes do not show that they "
            "are in the same order; take them all from one frame after any shuffle or persist"
        )
    return part


def _counts_rows(index: Any) -> bool:
    """A merge or `reset_index` numbers rows in whatever order they are, so such labels agree."""
    labels = index.to_numpy()
    return labels.dtype.kind == "i" and len(labels) > 1 and bool(np.all(np.diff(labels) == 1))


def _was_renumbered(frame: Any) -> bool:
    def says(part: Any) -> bool | None:
        return bool(_counts_rows(part.index) and part.index[0] == 0) if len(part) > 1 else None

    (said,) = dask.compute(list(map(dask.delayed(says), _partitions(frame.simplify()))))
    return True in said and False not in said


def _parts_by_label(frames: dict[str, Any]) -> list[Any]:
    """Frames in any order. Equal labels are dealt to the same part."""
    X = frames["X"]
    for name, frame in frames.items():
        ours, theirs = X.index.dtype, frame.index.dtype
        if ours != theirs and not {ours.kind, theirs.kind} <= set("iuf"):
            raise ValueError(
                f"the index of X holds {ours} but that of {name} holds {theirs}; "
                "give them the same type"
            )
    count = max(frame.npartitions for frame in frames.values())
    # A cluster's default, "p2p", takes neither a series nor columns whose labels are not text.
    method = dask.utils.get_default_shuffle_method().replace("p2p", "tasks")
    options = {"on_index": True, "npartitions": count, "shuffle_method": method}
    pieces = {name: _partitions(f.shuffle(**options).simplify()) for name, f in frames.items()}
    return [dask.delayed(_join)(part) for part in _zipped(pieces)]


def _indexes_agree(part: dict[str, Any]) -> bool:
    return all(same_labels(part["X"].index, piece.index) for piece in part.values())


def _join(part: dict[str, Any]) -> dict[str, Any]:
    """The rows of X, and for each the row of the same label, or else a missing one."""
    for name, piece in part.items():
        if not piece.index.is_unique:
            raise UnpairedError(
                f"the rows of {', '.join(part)} cannot be paired: they are not known to be in the "
                f"same order, and the index of {name} repeats the label "
                f"{piece.index[piece.index.duplicated()].tolist()[0]!r}; take them all from one "
                "frame after any filter, shuffle or persist, or give each row a label of its own"
            )
    index = part["X"].index.sort_values()  # The order of a shuffle would change the last bits.
    # Nullable types take a gap without turning integers into floats.
    return {
        name: (piece if index.isin(piece.index).all() else piece.convert_dtypes()).reindex(index)
        for name, piece in part.items()
    }
