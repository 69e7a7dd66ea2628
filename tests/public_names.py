"""What gramfit makes public."""

import importlib
import pkgutil

import gramfit


def public_modules():
    names = [m.name for m in pkgutil.iter_modules(gramfit.__path__) if m.name[0] != "_"]
    modules = [gramfit, *(importlib.import_module(f"gramfit.{name}") for name in names)]
    return [module for module in modules if hasattr(module, "__all__")]


def own_names(cls):
    """The public attributes that gramfit defines, in the class or in its bases."""
    return {
        name
        for base in cls.__mro__
        if base.__module__.startswith("gramfit")
        for name, value in vars(base).items()
        if name[0] != "_" and not type(value).__module__.startswith("sklearn")
    }
