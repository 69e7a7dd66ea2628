"""Dependencies point one way, and offsets stay where the layouts are."""

import ast
import graphlib
import inspect
import pickle
import re
from pathlib import Path

import pytest

import gramfit as gf
import gramfit.sklearn
from samples import ROOT, D

CORE, PACKAGE = ROOT / "cpp/src", ROOT / "python/gramfit"
CORE_ORDER = (
    "support values kernels input passes solve effects models inference many choice storage"
)
PACKAGE_ORDER = "_gramfit _types _extras _pickling _encoding _input _report _models _formula"
PACKAGE_ORDER += " __init__ reference threadpool dask sklearn"


def includes():
    """Of each file of the core. A header and its source count as one."""
    graph = {}
    for path in CORE.rglob("*.?pp"):
        own = path.relative_to(CORE).with_suffix("").as_posix()
        found = re.findall(r'#include "(?!gramfit/)(.*)\.hpp"', path.read_text())
        graph.setdefault(own, set()).update(set(found) - {own})
    return graph


def imports():
    """Of each module, those within functions too."""
    modules = {p.relative_to(PACKAGE).with_suffix("").as_posix(): p for p in PACKAGE.rglob("*.py")}

    def module_of(dotted):
        path = "/".join(dotted.split(".")[1:])
        candidates = path, f"{path}/__init__", path.rpartition("/")[0] or "__init__"
        return "_gramfit" if "._gramfit" in dotted else next(c for c in candidates if c in modules)

    graph = {}
    for own, path in modules.items():
        names = []
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names += [prefix + alias.name for alias in node.names]
        graph[own] = {module_of(name) for name in names if name.split(".")[0] == "gramfit"}
    return graph


@pytest.mark.parametrize(("read", "order"), [(includes, CORE_ORDER), (imports, PACKAGE_ORDER)])
def test_each_folder_uses_only_those_before_it_and_no_files_form_a_cycle(read, order):
    def place(name):
        return order.split().index(name.split("/")[0])

    graph = read()
    assert sum(map(len, graph.values())) > 100
    assert [(a, b) for a, used in graph.items() for b in used if place(b) > place(a)] == []
    graphlib.TopologicalSorter(graph).prepare()


def test_only_the_views_and_the_kernels_know_the_layouts():
    knowing = {
        path.parent.name
        for path in CORE.rglob("*.?pp")
        if re.search(r"layout::|kernels::(State|Record|Factor)\b|layout\(\)\.", path.read_text())
    }
    assert knowing == {"values", "kernels"}


def test_only_the_table_of_kernels_is_used_outside_them():
    outside = {name for own, used in includes().items() if "kernels/" not in own for name in used}
    assert {name for name in outside if "kernels/" in name} == {"kernels/api", "kernels/dispatch"}


@pytest.mark.parametrize("package", [gf, gramfit.sklearn])
def test_inspect_finds_the_source_of_what_is_public(package):
    for name in set(package.__all__) - {"ConvergenceError"}:  # That is defined in C++.
        value = getattr(package, name)
        assert re.search(rf"^(class|def) {name}\b", inspect.getsource(value), re.MULTILINE)
        assert Path(inspect.getsourcefile(value)).is_file()


def test_pickles_name_no_module_that_may_move():
    frame = {"x": D[0], "y": D[1], "g": list("aabb")}
    fit = gf.fit(*D)
    values = [fit, fit.test([[0, 1]]), fit.influence(*D), gf.moments(*D), gf.fit_map(*D), gf.fit]
    values += [gf.fit_formula("y ~ x + g", frame), gf.fit_rolling(*D), gf.fit_laplace(*D)]
    values.append(gramfit.sklearn.Ridge().fit(D[0][:, None], D[1]))
    for value in values:
        stored = pickle.dumps(value, protocol=2)
        assert set(re.findall(rb"gramfit[.\w]*\._\w+", stored)) <= {b"gramfit._pickling"}
        assert repr(pickle.loads(stored)) == repr(value)
