from suite_choice import CHOICE
from suite_doors import DOORS
from suite_effects import EFFECTS
from suite_fit import FIT, HARD, ROWS
from suite_models import MODELS
from suite_scaling import SCALING
from suite_wide import WIDE
from timing import Suite

SUITES: dict[str, Suite] = {
    "fit": FIT,
    "rows": ROWS,
    "hard": HARD,
    "wide": WIDE,
    "effects": EFFECTS,
    "models": MODELS,
    "choice": CHOICE,
    "scaling": SCALING,
    "doors": DOORS,
}
