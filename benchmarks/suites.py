from suite_doors import DOORS
from suite_fit import FIT, HARD, LIKELIHOOD
from suite_models import MODELS
from suite_scaling import SCALING
from timing import Suite

SUITES: dict[str, Suite] = {
    "fit": FIT,
    "likelihood": LIKELIHOOD,
    "hard": HARD,
    "models": MODELS,
    "scaling": SCALING,
    "doors": DOORS,
}
