"""What a result remembers of its input beside the numbers."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy import ndarray

from gramfit._arrays import package_of
from gramfit._types import Data, Rows


class Labels(NamedTuple):
    columns: tuple[str, ...] = ()
    """Empty if X had no names."""
    targets: tuple[str, ...] = ()
    single: bool = True
    """Whether y was one-dimensional."""
    library: str = "pandas"
    """Of the frames that results convert to."""

    def param_names(self, columns: int, intercept: bool) -> tuple[str, ...]:
        slopes = self.columns or tuple(f"x{j}" for j in range(columns))
        return ("intercept", *slopes) if intercept else slopes

    def target_names(self, targets: int) -> tuple[str, ...]:
        return self.targets or (("y",) if self.single else tuple(f"y{t}" for t in range(targets)))


ONE_TARGET = Labels()


def labels_of(X: Data, rows: Rows) -> Labels:
    """`rows` is what `prepare` made of X and y."""
    x, y = rows[0], rows[1]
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


def library_of(value: Data) -> str:
    library = package_of(value)
    return library if library in ("polars", "pyarrow") else "pandas"


def make_frame(columns: dict[str, Any], library: Any) -> Any:
    import narwhals as nw

    return nw.from_dict(columns, backend=library).to_native()
