"""Builds and runs C++ clients: static inside a host, and shared after installing."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

import gramfit as gf
from samples import ROOT

PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads ELF symbols")


def run(*command, **env):
    env = os.environ | {"PATH": PATH} | env
    done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(source, folder, *definitions):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *(f"-D{d}" for d in definitions))
    run("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The tests and the examples in one host project with -ffast-math and no build type."""
    flags = "CMAKE_CXX_FLAGS=-ffast-math", "CMAKE_EXPORT_COMPILE_COMMANDS=ON"
    return build(ROOT / "tests/cpp", tmp_path_factory.mktemp("host"), *flags)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An unoptimised shared build without Python, installed, moved, and its folder deleted.

    It has only the baseline kernels, since the others would double its time.
    """
    folder = tmp_path_factory.mktemp("installed")
    hidden = [f"CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Python", "pybind11")]
    small = "CMAKE_BUILD_TYPE=None", "GRAMFIT_X86_64=OFF"
    build(ROOT, folder / "build", "BUILD_SHARED_LIBS=ON", *small, *hidden)
    run("cmake", "--install", folder / "build", "--prefix", folder / "first")
    shutil.rmtree(folder / "build")
    return (folder / "first").rename(folder / "prefix")


@pytest.mark.parametrize("isa", gf.build_info()["available_isas"])
def test_the_core_in_a_host_with_fast_math(host, isa):
    assert re.fullmatch(
        rf"{isa}: \d\d tests, 0 failures\n", run(host / "core_tests", GRAMFIT_ISA=isa)
    )


def test_the_reader_survives_mutations(host):
    assert "of 20000 mutations" in run(host / "fuzz_reader")


def test_only_the_library_is_optimised_and_has_its_own_flags(host):
    commands = re.findall(r'"command": "(.*)"', (host / "compile_commands.json").read_text())
    assert len(commands) > 15
    for command in commands:
        assert ("-O3" in command) == ("-fno-fast-math" in command) == ("/cpp/src " in command)


def test_the_examples_by_both_routes(host, installed, tmp_path):
    found = build(ROOT / "examples/cpp", tmp_path, f"CMAKE_PREFIX_PATH={installed}")
    speeds, metres = range(20, 111, 15), [6.1, 13.8, 22.4, 36.9, 52.3, 73.5, 95.6]
    expected = gf.fit([[v, v * v] for v in speeds], metres).predict([[130, 130**2]])[0]
    for folder in (host / "examples", found):
        assert f"at 130 km/h: {expected:.1f} m" in run(folder / "batch_fit")
        assert "tick 20000: gain 2.20 (true 2.20), noise 0.02" in run(folder / "sensor_calibration")


@linux
def test_fast_math_in_the_host_changes_no_bit(host, installed, tmp_path):
    (library,) = installed.glob("lib*/**/libgramfit.so")
    compiler, source = os.environ.get("CXX", "c++"), ROOT / "tests/cpp/main.cpp"
    links = [library, f"-Wl,-rpath,{library.parent}"]
    run(compiler, "-std=c++20", f"-I{installed}/include", source, *links, "-o", tmp_path / "strict")
    strict = run(tmp_path / "strict", "digest")
    assert strict == run(host / "core_tests", "digest", GRAMFIT_ISA="baseline") != ""


def test_the_cpp_in_the_readme(installed, tmp_path):
    code = re.search(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    shutil.copytree(ROOT / "examples/cpp", tmp_path, dirs_exist_ok=True)
    (tmp_path / "batch_fit.cpp").write_text(code)
    folder = build(tmp_path, tmp_path / "build", f"CMAKE_PREFIX_PATH={installed}")
    assert run(folder / "batch_fit") == "slope 2 +- 0.632456\n"


@linux
def test_only_public_names_are_exported(installed):
    (library,) = installed.glob("lib*/**/libgramfit.so")
    names = [
        line.split(" ", 2)[2] for line in run("nm", "-DC", "--defined-only", library).splitlines()
    ]
    assert len(names) > 80
    for name in names:
        assert re.match(r"((typeinfo|typeinfo name|vtable) for )?gramfit::(?!detail|kernels)", name)


@linux
def test_each_kernel_build_shares_nothing_but_its_table(host):
    objects = list(host.glob("**/kernels.cpp.o"))
    assert objects
    for path in objects:
        (symbol,) = run("nm", "-gC", "--defined-only", path).splitlines()
        assert re.search(r"gramfit::kernels::(baseline|avx2|avx512)$", symbol)


@linux
def test_every_public_function_is_swept(host, installed):
    """From C++, or by name from the bindings, all of whose calls tests/sweep/ must reach."""
    (library,) = installed.glob("lib*/**/libgramfit.so")
    exported = re.findall(r" T (gramfit::.*)", run("nm", "-DC", "--defined-only", library))
    (sweep,) = host.glob("**/sweep.cpp.o")
    called = set(re.findall(r" U (.*)", run("nm", "-C", sweep)))
    sources = "".join(path.read_text() for path in (ROOT / "cpp/bindings").rglob("*pp"))
    bound = set(re.findall(r"(\w+)\(", sources) + re.findall(r"&[\w:]+::(\w+)", sources))
    # Constructors, destructors and assignments compute nothing. The others are the library's own.
    idle = r"(\w+)::~?\1\(|operator=\(|::(solution|data)\(|::Data::"
    left = [name for name in exported if name not in called and not re.search(idle, name)]
    assert len(left) < len(exported) > 80
    assert [name for name in left if re.search(r"([^:]+)(\[.*\])?\(", name)[1] not in bound] == []
