"""Compiles Lua's interpreter, from Debian's source package, to one IR module, and runs a script."""

import os
import subprocess
import tempfile
from pathlib import Path

from harness.drivers.tools import ROOT, report_missing, require_tool

SCRIPT = r"""
local function primes(n)
  local sieve, found = {}, {}
  for i = 2, n do
    if not sieve[i] then
      found[#found + 1] = i
      for j = i * i, n, i do sieve[j] = true end
    end
  end
  return found
end
local p = primes(5000)
print(#p, p[#p])
table.sort(p, function(a, b) return a % 97 < b % 97 or (a % 97 == b % 97 and a < b) end)
print(table.concat(p, " ", 1, 5))
print((("the quick brown fox"):gsub("(%w)(%w*)", function(a, b) return a:upper() .. b end)))
print(string.format("%5.2f %q %x", math.pi, "a\nb", 48879), string.unpack("<i2z", "\1\2hi\0"))
local squares = coroutine.wrap(function() for i = 1, 3 do coroutine.yield(i * i) end end)
print(squares(), squares(), squares())
print(pcall(error, "thrown"))
print(load("local n = 0 ::again:: n = n + 3 if n < 10 then goto again end return n // 5, n / 8")())
local weak = setmetatable({}, {__mode = "v", __index = function(_, key) return key .. "?" end})
weak.gone = {}
collectgarbage()
print(weak.gone, utf8.len("añb"), load(string.dump(primes))(30)[10])
"""
EXPECTED_OUTPUT = (
    "669\t4999\n97 389 971 1553 1747\nThe Quick Brown Fox\n"
    ' 3.14 "a\\\nb" beef\t513\thi\t6\n1\t4\t9\nfalse\tthrown\n2\t1.5\ngone?\t3\t29\n'
)


def find_source_directory():
    """Return the directory of Lua's C files: $LUA_SOURCE, or where .ci/run unpacks them."""
    directory = os.environ.get("LUA_SOURCE") or next(ROOT.glob(".ci/cache/lua/lua5.4-*/src"), None)
    return Path(directory or report_missing("Lua's source"))


def compile_interpreter(*flags):
    """Return the interpreter's IR from `clang-22 -O2`.

    It dispatches by a switch, not a computed goto.
    """
    directory = find_source_directory()
    files = sorted(path.name for path in directory.glob("*.c") if path.name != "luac.c")
    # lprefix.h and the defines must come before any file's own includes.
    lines = ["#define LUA_CORE", "#define LUA_LIB", "#define lvm_c", '#include "lprefix.h"']
    text = "\n".join([*lines, *(f'#include "{name}"' for name in files)])
    options = ["-O2", "-w", "-DLUA_USE_JUMPTABLE=0", f"-I{directory}", *flags, "-S", "-emit-llvm"]
    with tempfile.TemporaryDirectory() as header_directory:
        # Debian's build generates this header, which only names a module directory.
        Path(header_directory, "lua5.4-deb-multiarch.h").write_text(
            '#define DEB_HOST_MULTIARCH "none"\n'
        )
        command = [
            require_tool("clang-22"),
            *options,
            f"-I{header_directory}",
            "-x",
            "c",
            "-",
            "-o",
            "-",
        ]
        return subprocess.check_output(command, input=text, text=True)


def run_script(text, directory):
    """Build the interpreter `text` in `directory`, and return its output for `SCRIPT`."""
    program = Path(directory, "lua")
    command = [require_tool("clang-22"), "-O0", "-w", "-x", "ir", "-", "-lm", "-o", program]
    subprocess.run(command, input=text, text=True, check=True)
    return subprocess.check_output([program, "-"], input=SCRIPT, encoding="utf-8", timeout=60)
