"""Builds the one extension, robotsfast._core. Everything else is in pyproject.toml."""

import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "autotestdict": False,
    "boundscheck": False,
    "cdivision": True,
    "initializedcheck": False,
    "wraparound": False,
}

# Some Pythons build with -O2, which leaves the inner loops rolled. And in a file this large, GCC
# would stop inlining before it came to some of the hottest calls (test_six_files).
FLAGS = ["-O3", "--param=inline-unit-growth=200", "-g0", "-Wno-sign-compare"]

core = Extension(
    "robotsfast._core",
    sources=["src_c/_core.pyx"],
    include_dirs=["src_c", numpy.get_include()],
    depends=sorted(path.as_posix() for path in Path("src_c").rglob("*.h")),
    extra_compile_args=[] if sys.platform == "win32" else FLAGS,
)

setup(ext_modules=cythonize([core], build_dir="build", compiler_directives=DIRECTIVES))
