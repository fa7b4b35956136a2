"""The benchmark inputs: forms, generated shapes, and real libraries and programs."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.drivers import libraries, lua
from harness.drivers.tools import ROOT
from harness.generators import shapes

FORMS = {
    "Flow": "structurizecfg",
    "scopes": "scopenested",
    "SPIR-V": "spirv-structurizer",
    "regions": "structurize-regions",
}
SHAPES = [shape for shape in shapes.SHAPES if shape != "structured"]
LIBRARIES = libraries.NAMES

_SCRATCH_DIRECTORY = tempfile.TemporaryDirectory(prefix="structurize-bench-")


def get_scratch_path(name):
    return Path(_SCRATCH_DIRECTORY.name, name)


@functools.cache
def write_shape_file(shape, blocks, seed):
    path = get_scratch_path(f"{shape}-{blocks}-{seed}.ll")
    path.write_text(shapes.generate(shape, blocks, seed))
    return path


@functools.cache
def write_library_file(name):
    path, bitcode = get_scratch_path(f"{name}.ll"), libraries.find_library(name)
    if bitcode is None:
        sys.exit(f"{name} is not installed; .ci/run lists the packages")
    subprocess.run(["llvm-dis-22", bitcode, "-o", path], check=True)
    return path


def _fetch_source(package, directory):
    """Return the path of the unpacked Debian source `package`, and fetch it on first use."""
    path = ROOT / ".ci" / "cache" / directory
    if not path.exists():
        subprocess.run([ROOT / ".ci" / "debian-source", package, path], check=True)
    return path


def _compile_lua(*flags):
    if "LUA_SOURCE" not in os.environ:
        _fetch_source("lua5.4", "lua")
    return lua.compile_interpreter(*flags)


def _compile_sqlite():
    """Return the IR of SQLite's amalgamation. Its makefile needs make and Tcl."""
    (source_root,) = _fetch_source("sqlite3", "sqlite").glob("sqlite3-*/")
    directory = get_scratch_path("sqlite")
    directory.mkdir()
    make = [
        "make",
        "-s",
        "-f",
        source_root / "Makefile.linux-gcc",
        f"TOP={source_root}",
        "sqlite3.c",
    ]
    subprocess.run(make, cwd=directory, check=True, stdout=subprocess.DEVNULL)
    clang = ["clang-22", "-w", "-O2", "-S", "-emit-llvm", "sqlite3.c", "-o", "-"]
    return subprocess.check_output(clang, cwd=directory, text=True)


def _compile_and_link(files, *flags):
    """Compile the C or C++ `files` at `-O2`, and return them as one module."""
    with tempfile.TemporaryDirectory() as directory:
        clang = ["clang-22", "-w", "-O2", *flags, "-c", "-emit-llvm", *files]
        subprocess.run(clang, cwd=directory, check=True)
        modules = sorted(Path(directory).glob("*.bc"))
        return subprocess.check_output(["llvm-link-22", "-S", *modules], text=True)


def _compile_zstd(*flags):
    (source_root,) = _fetch_source("libzstd", "zstd").glob("libzstd-*/")
    parts = ("common", "compress", "decompress", "dictBuilder")
    return _compile_and_link(
        [path for part in parts for path in (source_root / "lib" / part).glob("*.c")], *flags
    )


def _compile_pcre2():
    """Return the IR of PCRE2's 8-bit library without its JIT, configured as for a manual build."""
    (source_root,) = _fetch_source("pcre2", "pcre2").glob("pcre2-*/")
    directory = shutil.copytree(source_root / "src", get_scratch_path("pcre2"))
    for name in ("config.h.generic", "pcre2.h.generic", "pcre2_chartables.c.dist"):
        (directory / name).replace(directory / Path(name).stem)
    excluded = re.compile("jit|dftables|fuzz|printint|ucptables")
    files = [path for path in directory.glob("pcre2_*.c") if not excluded.search(path.name)]
    return _compile_and_link(
        files, "-DHAVE_CONFIG_H", "-DPCRE2_CODE_UNIT_WIDTH=8", "-DSUPPORT_UNICODE"
    )


def _compile_re2():
    (source_root,) = _fetch_source("re2", "re2").glob("re2-*/")
    return _compile_and_link(
        (source_root / "re2").glob("*.cc"), "-fno-exceptions", f"-I{source_root}"
    )


def _compile_jq():
    """Return the IR of jq, except for the two files that need generated headers."""
    (source_root,) = _fetch_source("jq", "jq").glob("jq-*/")
    files = [
        path for path in (source_root / "src").glob("*.c") if path.stem not in ("builtin", "main")
    ]
    return _compile_and_link(files, "-DIEEE_8087")


_DIAMOND = """\
define i32 @f{0}(i32 %x, i1 %c) {{
entry:
  br i1 %c, label %then, label %else
then:
  %sum = add i32 %x, {0}
  br label %join
else:
  %product = mul i32 %x, 3
  br label %join
join:
  %r = phi i32 [ %sum, %then ], [ %product, %else ]
  ret i32 %r
}}
"""

PROGRAMS = {
    "SQLite -O2": _compile_sqlite,
    "Lua -O2": _compile_lua,
    "Lua -O2 -g": lambda: _compile_lua("-g"),
    "zstd -O2": _compile_zstd,
    "zstd -O2 -g": lambda: _compile_zstd("-g"),
    "100,000 tiny functions": lambda: "\n".join(map(_DIAMOND.format, range(100_000))),
}
HELD_OUT = {"PCRE2 -O2": _compile_pcre2, "RE2 -O2": _compile_re2, "jq -O2": _compile_jq}
"""Programs that show whether optimizations generalize. Do not profile on them."""


@functools.cache
def write_module_file(name):
    """Return the path of the text IR for `name`, one of `LIBRARIES`, `PROGRAMS` or `HELD_OUT`."""
    if name in LIBRARIES:
        return write_library_file(name)
    path = get_scratch_path(f"{name}.ll")
    path.write_text((PROGRAMS | HELD_OUT)[name]())
    return path
