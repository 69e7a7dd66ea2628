"""Every public name is documented, and every example in a docstring gives what it shows."""

import doctest
import inspect
import re

import pytest

from gramfit import reference
from public_names import own_names, public_modules

NAMES = {f"{m.__name__}.{name}": getattr(m, name) for m in public_modules() for name in m.__all__}
NAMES |= {f"reference.{f.__name__}": f for f in (reference.fit, reference.log_likelihood)}
CLASSES = {
    label: value
    for label, value in NAMES.items()
    if inspect.isclass(value) and not issubclass(value, BaseException)
}
MEMBERS = [(label, name) for label, cls in CLASSES.items() for name in sorted(own_names(cls))]
CALLS = {
    label: value
    for label, value in NAMES.items()
    if inspect.isfunction(value) or hasattr(value, "get_params")
} | {
    f"{label}.{name}": member
    for label, name in MEMBERS
    if inspect.isroutine(member := getattr(CLASSES[label], name))
}


def listed(value, section):
    """The names that a section of the docstring describes."""
    body = re.search(rf"^{section}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.getdoc(value), re.M | re.S)
    heads = re.findall(r"^(\S[^:\n]*)", body[1], re.M) if body else []
    return {name for head in heads for name in re.findall(r"\w+", head)}


@pytest.mark.parametrize("label", CALLS)
def test_a_call_describes_its_parameters_and_no_others(label):
    taken = set(inspect.signature(CALLS[label]).parameters) - {"self"}
    assert listed(CALLS[label], "Parameters") == taken


@pytest.mark.parametrize("label", CLASSES)
def test_a_class_describes_its_attributes(label):
    cls = CLASSES[label]
    assert listed(cls, "Attributes") >= set(getattr(cls, "_fields", ()))
    for name in own_names(cls) - listed(cls, "Attributes"):
        assert inspect.getdoc(getattr(cls, name)), name


@pytest.mark.parametrize("label", CALLS | CLASSES)
def test_the_example_gives_what_it_shows(label):
    text = inspect.getdoc((CALLS | CLASSES)[label])
    example = doctest.DocTestParser().get_doctest(text, {}, label, None, None)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert result.attempted
    assert not result.failed
