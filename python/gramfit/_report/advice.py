"""The call that made a fit, so that advice can show the one that this user would write next."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, NamedTuple

SHARED = ("weights", "counts", "intercept", "missing", "context", "absorb")
"""The options that every way to fit takes."""
_COVARIANCE = ("cov", "clusters", "lags")


class Names(tuple[str, ...]):
    """Those of some columns of a formula's frame, in the place of their values."""


class Call(NamedTuple):
    using: str = "fit"
    options: Mapping[str, str] = MappingProxyType({})
    """As they would be written."""
    formula: str | None = None
    logged: str | None = None
    """The formula with the log of its response, if that would be the model of log y."""

    def changed(self, using: str | None = None, log: bool = False, **more: Any) -> str:
        """This call with another function, the log of the response, or other options."""
        using = using or self.using
        kept = {
            name: text
            for name, text in self.options.items()
            if (name in SHARED or using == self.using)
            and not ("cov" in more and name in _COVARIANCE)
        }
        options = [f"{name}={text}" for name, text in (kept | written(more)).items()]
        if self.formula is None:
            return f"gf.{using}({', '.join(['X', 'np.log(y)' if log else 'y', *options])})"
        options = [f"using=gf.{using}"] * (using != "fit") + options
        formula = _quoted(self.logged if log and self.logged else self.formula)
        return f"gf.fit_formula({', '.join([formula, 'frame', *options])})"

    def method(self, name: str) -> str:
        """A method of the fit that takes its rows again."""
        given = [f"{n}={n}" for n in ("weights", "counts", "absorb") if self.options.get(n) == n]
        return f"fit.{name}({', '.join(['X, y' if self.formula is None else 'frame', *given])})"


ON_ARRAYS = Call()
CURRENT: ContextVar[Call] = ContextVar("call", default=ON_ARRAYS)
"""The call that is being made, for the warnings that arise within it."""


def written(options: Mapping[str, Any]) -> dict[str, str]:
    """Data is shown as a variable named after its option."""
    return {
        name: _quoted(value)
        if isinstance(value, str)
        else str(value)
        if isinstance(value, int | float)
        else f"[{', '.join(map(_quoted, value))}]"
        if isinstance(value, Names)
        else name
        for name, value in options.items()
        if value is not None
    }


def _quoted(text: str) -> str:
    plain = repr(text)
    return plain if '"' in text or "'" in text else f'"{plain[1:-1]}"'
