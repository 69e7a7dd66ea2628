"""Importing this lets threadpoolctl limit gramfit's threads. `gramfit.sklearn` does so."""

from __future__ import annotations

from typing import TYPE_CHECKING

import gramfit
from gramfit._extras import require

if TYPE_CHECKING:
    import threadpoolctl
else:
    threadpoolctl = require("threadpoolctl", "sklearn")


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "gramfit"
    filename_prefixes = ("_gramfit",)
    check_symbols = ("gramfit_get_threads", "gramfit_set_threads")

    def get_num_threads(self) -> int:
        return int(self.dynlib.gramfit_get_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.gramfit_set_threads(num_threads)

    def get_version(self) -> str:
        return gramfit.__version__


threadpoolctl.register(_Controller)
