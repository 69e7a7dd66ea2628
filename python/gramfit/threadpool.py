"""Importing this lets threadpoolctl limit gramfit's threads. `gramfit.sklearn` does so."""

from __future__ import annotations

from typing import TYPE_CHECKING

import gramfit
from gramfit._extras import require

if TYPE_CHECKING:
    import threadpoolctl
else:
    threadpoolctl = require("threadpoolctl", "sklearn")


class _Automatic(int):
    """The count while no limit is set.

    threadpoolctl ends a block by setting the count that it read before. Given this back, gramfit
    follows the CPU affinity again, where a plain number would stay for good.
    """


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "gramfit"
    filename_prefixes = ("_gramfit",)
    check_symbols = ("gramfit_get_threads", "gramfit_set_threads")
    _limited = False

    def get_num_threads(self) -> int:
        return (int if _Controller._limited else _Automatic)(self.dynlib.gramfit_get_threads())

    def set_num_threads(self, num_threads: int) -> None:
        _Controller._limited = num_threads > 0 and not isinstance(num_threads, _Automatic)
        self.dynlib.gramfit_set_threads(num_threads if _Controller._limited else 0)

    def get_version(self) -> str:
        return gramfit.__version__


threadpoolctl.register(_Controller)
