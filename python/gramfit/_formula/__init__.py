"""Fits written as formulas. Only `fit` and `results` may load before a formula is used.

A formula obeys four rules, which docs/formulas.md states for users.

1. Written out: the fit is that of the terms' values, computed on the whole frame. Rows are dropped
   afterwards, and levels and transforms learn from the rows that are left.
2. Any container: the same values give the same fit, from any library and in any type.
3. A row alone: a prediction does not depend on the other rows passed with it, lags apart.
4. Nothing ignored: no term, operator, level or column vanishes in silence.

`design` is the pipeline. The other modules are its steps.
"""
