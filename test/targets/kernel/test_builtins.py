"""The functions that a kernel may call without defining them."""

import subprocess

import numpy as np
import pytest

from harness.drivers.tools import require_tool
from llvm_structurize.runtime import launch_kernel
from llvm_structurize.targets import build_kernel

pytestmark = pytest.mark.usefixtures("gpu_device")

INTEGER_EXPRESSIONS = {
    "min(a, b)": -7,
    "min((uint)a, (uint)b)": 3,
    "max((int2)(a, b), 0).y + max((uint2)(a), (uint2)(b)).x": -4,
    "abs(a) + abs((uint)a)": 0,
    "clamp(a, -2, 9)": -2,
    "add_sat((char)(a - 120), (char)a)": -128,
    "sub_sat((uint)b, 5u)": 0,
    "clz(b) + popcount(a)": 60,
    "get_global_id(3) + get_global_size(b) + get_local_size(0) + get_num_groups(1)": 66,
    "(atomic_xchg(out + 30, b), atomic_dec(out + 30), atom_sub(out + 30, 9))": 2,
}
FLOAT_EXPRESSIONS = {
    "fmod(x, y)": -1.5,
    "fdim(y, x) + fdim(x, y)": 9.5,
    "copysign(y, x) * round(x) + rint(x) + ceil(x)": 1,
    "clamp(x, -1.0f, y) + fma(x, y, y)": -14,
    "ldexp(frexp(x, &exponent), exponent + 1)": -15,
    "modf(x, &whole) * 100 + whole": -57,
    "pown(y, -2) + native_sqrt(y * 8)": 4.25,
}


@pytest.mark.parametrize(
    ("type_", "expressions"), [("int", INTEGER_EXPRESSIONS), ("float", FLOAT_EXPRESSIONS)]
)
@pytest.mark.usefixtures("code_object_tools")
def test_opencl_functions(type_, expressions):
    stores = "".join(f"out[{index}] = {each};" for index, each in enumerate(expressions))
    source = f"""kernel void k(global {type_} *out, int a, int b, float x, float y) {{
        int exponent; float whole; {stores} }}"""
    command = [require_tool("clang-22"), "-xcl", "--target=spir64", "-O0", "-S", "-emit-llvm"]
    text = subprocess.check_output([*command, "-o-", "-"], input=source, text=True)
    results = np.zeros(32, f"{type_}32")
    launch_kernel(build_kernel(text, "k"), 1, results, -7, 3, -7.5, 2.0)
    assert dict(zip(expressions, results.tolist(), strict=False)) == pytest.approx(expressions)
    assert build_kernel(text, "k", target="gfx90a").binary.startswith(b"\x7fELF")


def test_memory_and_string_functions():
    source = """
    #include <string.h>
    void k(char *text, int *out, size_t n) {
      memmove(text + 1, text, n);
      memcpy(text + 8, text, n);
      memset(text + 4, '-', n - 1);
      out[0] = strlen(text), out[1] = memcmp(text, text + 8, n), out[2] = memcmp(text, text + 1, n);
    }"""
    command = [require_tool("clang-22"), "-xc", "-fno-builtin", "-S", "-emit-llvm", "-o-", "-"]
    kernel = build_kernel(subprocess.check_output(command, input=source, text=True), "k")
    text, out = np.frombuffer(b"abcdefg\0....", np.uint8).copy(), np.zeros(3, np.int32)
    launch_kernel(kernel, 1, text, out, 3)
    assert (
        text.tobytes() == b"aabc--g\0aab." and np.sign(out).tolist() == [1, 0, -1] and out[0] == 7
    )
