"""What a result remembers of its input beside the numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from gramfit._input.arrays import as_count, as_numbers, package_of
from gramfit._input.inputs import pandas_index
from gramfit._types import Array, Data, Inputs


class Term(NamedTuple):
    """Columns that belong together. Other terms are given by their positions."""

    name: str
    columns: Sequence[int]
    margins: Sequence[int] = ()
    """The terms that it contains, as an interaction does its main effects."""
    needs: Sequence[int] = ()
    """Those, and any without which it would be coded otherwise."""


class Labels(NamedTuple):
    columns: tuple[str, ...] = ()
    """Empty if X had no names."""
    targets: tuple[str, ...] = ()
    single: bool = True
    """Whether y was one-dimensional."""
    library: str = "pandas"
    """Of the frames that results convert to."""
    absorbed: tuple[dict[str, Any], ...] = ()
    """The `Levels` of each absorbed factor."""
    terms: tuple[tuple[Any, ...], ...] | None = ()
    """The fields of each `Term` of a formula. None if it was stored without them."""
    left_out: tuple[int, bytes] | None = None
    """After a selection that dropped rows: how many rows there were, and a bit for each."""

    def gaps(self, rows: int) -> Array | None:
        """Which of the fitted rows a selection dropped, perhaps for a column that it rejected."""
        if self.left_out is None or self.left_out[0] != rows:
            return None
        return np.unpackbits(np.frombuffer(self.left_out[1], np.uint8), count=rows).view(bool)

    def terms_of(self, columns: int, intercept: bool) -> list[Term]:
        """Without a formula, each column is one."""
        if self.terms:
            return list(map(Term._make, self.terms))
        names = self.param_names(columns, intercept)[int(intercept) :]
        return [Term(name, (j,)) for j, name in enumerate(names)]

    def param_names(self, columns: int, intercept: bool) -> tuple[str, ...]:
        slopes = self.columns or tuple(f"x{j}" for j in range(columns))
        if intercept and "intercept" in slopes:
            return tuple(distinct_names(("intercept", *slopes)))
        return ("intercept", *slopes) if intercept else slopes

    def target_names(self, targets: int) -> tuple[str, ...]:
        return self.targets or (("y",) if self.single else tuple(f"y{t}" for t in range(targets)))


ONE_TARGET = Labels()


def labels_of(X: Data, rows: Inputs) -> Labels:
    """`rows` is what `prepare` made of X and y."""
    x, y = rows.X, rows.y
    if y is None:
        raise TypeError("y is None; pass the response")
    if type(x) is type(y) is ndarray and y.ndim == 1:
        return ONE_TARGET
    return Labels(
        tuple(getattr(x, "names", ())),
        tuple(getattr(y, "names", ())),
        y.ndim == 1,
        library_of(X),
    )


def other_labels(frame: Data) -> list[Any]:
    """The labels of a pandas frame's columns, unless all are text and so are their names too."""
    labels = list(frame.columns) if pandas_index(frame) is not None and frame.ndim == 2 else []
    return [] if all(isinstance(label, str) for label in labels) else labels


def distinct_names(names: Sequence[str]) -> list[str]:
    """A name that an earlier one has gains underscores, until it is like no other."""
    taken, result = set(names), dict[str, None]()
    for name in names:
        if name in result:
            while name in taken:
                name += "_"
            taken.add(name)
        result[name] = None
    return list(result)


def positions_of(
    chosen: Any, names: Sequence[str], kind: str = "column", labels: Sequence[Any] = ()
) -> list[int]:
    """Of some names, positions, or a mask. A number that is among `labels` is not a position."""
    chosen = [chosen] if isinstance(chosen, str | int | np.integer) else list(chosen)
    if chosen and all(isinstance(c, bool | np.bool_) for c in chosen):
        if len(chosen) != len(names):
            raise ValueError(f"the mask has {len(chosen)} values for {len(names)} {kind}s")
        return [place for place, taken in enumerate(chosen) if taken]
    places = {label: place for place, label in enumerate(labels)}
    chosen = [places.get(one, one) for one in chosen] if places else chosen
    positions = []
    for one in chosen:
        if isinstance(one, str):
            known = one in names
        else:
            known = as_count(one, f"a {kind}'s position", -len(names)) < len(names)
        if not known:
            raise ValueError(f"there is no {kind} {one!r} among the {len(names)}")
        positions.append(names.index(one) if isinstance(one, str) else int(one) % len(names))
    return positions


def in_model_order(value: Data, name: str, *axes: Sequence[str]) -> Array:
    """A series or frame as an array. `axes` has the model's names along the last axes.

    Labels that are those names are put in their order. Other labels say nothing of the order.
    """
    array = as_numbers(value, name)
    index = pandas_index(value)
    labelled = [index] if array.ndim == 1 else [index, getattr(value, "column_names", None)]
    if array.ndim == 2 and labelled[1] is None:
        labelled[1] = getattr(value, "columns", None)
    for axis in range(-min(array.ndim, len(labelled), len(axes)), 0):
        given, wanted = labelled[axis], axes[axis]
        if given is None or type(given).__name__ == "RangeIndex" or len(given) != len(wanted):
            continue
        places = {str(label): place for place, label in enumerate(given)}
        if places.keys() == set(wanted):
            array = array.take([places[label] for label in wanted], axis)
            continue
        for label, expected in zip(given, wanted, strict=True):
            if label != expected and label in wanted:
                raise ValueError(
                    f"{name} has {label!r} where the model has {expected!r}; label it with the "
                    "model's names, or pass an array in the model's order"
                )
    return array


def library_of(value: Data) -> str:
    library = package_of(value)
    return library if library in ("polars", "pyarrow") else "pandas"


def make_frame(columns: dict[str, Any], library: Any) -> Any:
    import narwhals as nw

    return nw.from_dict(columns, backend=library).to_native()
