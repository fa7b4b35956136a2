"""Compile the passes with mypyc when a wheel is built and a C compiler is available.

LLVM_STRUCTURIZE_COMPILE=0 keeps the package interpreted, and 1 makes a missing compiler an error.
An editable install is always interpreted, so that edits take effect.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext

COMPILED = ("ir", "analysis", "transforms", "structure", "forms", "verify", "validation")
"""The packages whose modules are compiled. They may import only one another."""

INTERPRETED = ("__init__.py", "errors.py", "constants.py", "ir_builder.py")
"""The files in them that stay interpreted. Their classes are subclassed, pickled or
pattern-matched."""

DIRECT_CALLS = ["-fno-plt", "-fvisibility=hidden"]
"""Flags for gcc and clang. Without them even a call within the library goes through the PLT."""


class ParallelBuild(build_ext):
    """A `build_ext` that compiles the C files of one library in parallel, not sequentially."""

    def build_extensions(self):
        if self.compiler.compiler_type == "unix":
            for extension in self.extensions:
                extension.extra_compile_args = [*extension.extra_compile_args, *DIRECT_CALLS]
        compile_files = self.compiler.compile

        def compile_each(sources, **settings):
            # Start the largest files first, to balance the load at the end.
            sorted_sources = sorted(sources, key=os.path.getsize, reverse=True)
            objects = pool.map(lambda source: compile_files([source], **settings), sorted_sources)
            return [name for names in objects for name in names]

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            self.compiler.compile = compile_each
            self.parallel = True
            super().build_extensions()


def can_build_extension():
    """Return whether a trivial extension builds, which needs a compiler, a linker and Python's
    headers."""
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "probe.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return 0; }\n")
        command = build_ext(Distribution({"ext_modules": [Extension("probe", [str(source)])]}))
        command.build_temp = command.build_lib = directory
        try:
            command.ensure_finalized()
            command.run()
        except Exception as error:
            print(f"llvm-structurize will be interpreted: {error}", file=sys.stderr)
            return False
    return True


def build_extension_list():
    """Return the mypyc extension modules, or [] if the package is to be interpreted."""
    compile_setting = os.environ.get("LLVM_STRUCTURIZE_COMPILE")
    if (
        "bdist_wheel" not in sys.argv
        or compile_setting == "0"
        or sys.implementation.name != "cpython"
    ):
        return []
    if compile_setting != "1" and not can_build_extension():
        return []
    from mypyc.build import mypycify

    paths = [path for name in COMPILED for path in Path("llvm_structurize", name).rglob("*.py")]
    # CI has checked the types against every library. Here those are not installed.
    options = ["--config-file=", "--ignore-missing-imports", "--follow-imports=skip"]
    modules = mypycify(
        [*options, *sorted(map(str, paths))],
        only_compile_paths=[str(path) for path in paths if path.name not in INTERPRETED],
        opt_level=os.environ.get("LLVM_STRUCTURIZE_OPT_LEVEL", "2"),
        debug_level="0",
        multi_file=True,
        group_name="llvm_structurize._passes",
    )
    # For a library inside a package, mypyc writes the headers outside the include path.
    modules[0].include_dirs.append(str(Path("build", "llvm_structurize")))
    return modules


setup(ext_modules=build_extension_list(), cmdclass={"build_ext": ParallelBuild})
