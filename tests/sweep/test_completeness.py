"""No public name or option can stay out of the sweep.

Every one is replaced by a stand-in that notes its use, and the narrowest cases are run. Only what
the checks themselves reach counts, and an option only when it is not at its default.
"""

import functools
import inspect
import sys

import numpy as np
import pytest

import gramfit
import sweep.calls  # noqa: F401
from public_names import own_names, public_modules
from sweep.design import CALLS

WIDEST = 2
NO_DATA = {"gramfit.build_info"}
"""Calls that read no data, and so have no width."""


def is_default(value, default):
    return value is default or (np.isscalar(value) and value == default)


class Watch:
    """`unused` holds each name, and each name(option=), that the sweep has not reached."""

    def __init__(self, monkeypatch):
        self.unused, classes = set(), {}
        for module in public_modules():
            for name in module.__all__:
                value, label = getattr(module, name), f"{module.__name__}.{name}"
                if not inspect.isclass(value):
                    monkeypatch.setattr(module, name, self.function(label, value))
                elif not issubclass(value, BaseException):
                    classes[value] = label
        # All stand-ins are made before any is set, or a class would inherit those of its base.
        stand_ins = [
            (cls, name, self.attribute(f"{label}.{name}", cls, inspect.getattr_static(cls, name)))
            for cls, label in classes.items()
            for name in own_names(cls) | ({"__init__"} if hasattr(cls, "get_params") else set())
        ]
        for cls, name, stand_in in stand_ins:
            monkeypatch.setattr(cls, name, stand_in)
        self.unused -= NO_DATA

    def note(self, *labels):
        if sys._getframe(2).f_globals["__name__"].startswith("sweep."):
            self.unused.difference_update(labels)

    def function(self, label, function, cls=None):
        signature = inspect.signature(function)
        defaults = {
            n: p.default for n, p in signature.parameters.items() if p.default is not p.empty
        }
        # A formula's methods take y from the frame, and refuse any other.
        if cls and cls.__name__.startswith("Formula"):
            defaults.pop("y", None)
        self.unused |= {label, *(f"{label}({name}=)" for name in defaults)}

        @functools.wraps(function)
        def stand_in(*arguments, **options):
            if cls is None or type(arguments[0]) is cls:
                given = signature.bind(*arguments, **options).arguments
                used = [n for n in defaults if n in given and not is_default(given[n], defaults[n])]
                self.note(label, *(f"{label}({name}=)" for name in used))
            return function(*arguments, **options)

        return stand_in

    def attribute(self, label, cls, value):
        if isinstance(value, staticmethod | classmethod):
            return type(value)(self.function(label, value.__func__))
        if inspect.isfunction(value):
            return self.function(label, value, cls)
        self.unused.add(label)

        def read(instance):
            if type(instance) is cls:
                self.note(label)
            return value.__get__(instance, cls)

        return property(read)


def unused(monkeypatch, calls):
    watch = Watch(monkeypatch)
    for call in calls:
        for case in call.cases:
            if case["width"] <= WIDEST:
                call.run(case)
    return watch.unused


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
def test_every_public_name_and_option_is_swept(monkeypatch):
    assert sorted(unused(monkeypatch, CALLS.values())) == []


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
def test_a_new_call_method_or_option_is_noticed(monkeypatch):
    def fit(X, y, *, instruments=None, plain=gramfit.fit, **options):
        return plain(X, y, **options)

    monkeypatch.setattr(gramfit, "fit", fit)
    monkeypatch.setattr(gramfit, "lasso", lambda fits: None, raising=False)
    monkeypatch.setattr(gramfit, "__all__", [*gramfit.__all__, "lasso"])
    monkeypatch.setattr(gramfit.Fit, "boot", lambda self: None, raising=False)
    missed = unused(monkeypatch, [CALLS["fit"]])
    assert {"gramfit.lasso", "gramfit.Fit.boot", "gramfit.fit(instruments=)"} <= missed
    assert not {"gramfit.fit", "gramfit.Fit.rss", "gramfit.Fit.conf_int(level=)"} & missed
