"""Text in LLVM 23's syntax is accepted, with the values that LLVM 23 reads."""

import math
import random
import struct
import subprocess
import sys

import llvmlite.binding
import pytest

from harness.drivers.llvm23 import reprint_modules
from harness.drivers.tools import CASES, ROOT, scaled
from harness.oracles import jit
from harness.oracles.invariants import FORMS
from llvm_structurize import StructurizeError, parse_module, regions, structurize
from llvm_structurize.binding import llvm
from llvm_structurize.ir import Instruction
from llvm_structurize.ir.downgrade import DowngradeError, downgrade_syntax
from llvm_structurize.ir.floats import FLOAT_FORMATS
from llvm_structurize.targets import compile_amdgpu

CASE = CASES / "core" / "llvm-23-float-literals.ll"
LEGACY_LITERALS = {
    "f0x3F2ECFE7": "0x3FE5D9FCE0000000",
    "6.061690e-02": "0x3FAF092DA0000000",
    "f0x3FB999999999999A": "1.000000e-01",
    "1.500000e+00": "0xH3E00",
    "-inf": "0xFFF0000000000000",
    "+qnan": "0x7FF8000000000000",
}
FLOAT_BITS = {
    "0.1": 0x3DCCCCCD,
    "-0.0": 0x80000000,
    "1.0e-45": 0x00000001,
    "16777217.0": 0x4B800000,
    # Just above a tie. Rounding to double first would give the tie, and then 1.0.
    "1.00000005960464477539062500000001": 0x3F800001,
    "0x1.8p+3": 0x41400000,
    "-0x1.p-3": 0xBE000000,
    "f0x3f2ecfe7": 0x3F2ECFE7,
    "+inf": 0x7F800000,
    "-qnan": 0xFFC00000,
    "+nan(0x5)": 0x7FC00005,
    "-snan(0x1)": 0xFF800001,
}


def generate_literals(type_, count):
    """Return corner cases and `count` random literals of each syntax for `type_`."""
    rng, format_ = random.Random(type_), FLOAT_FORMATS[type_]
    digit_count = {"x86_fp80": 20, "ppc_fp128": 32}.get(type_, format_.sign_bit.bit_length() // 4)
    limit = 1 << format_.exponent_bits - 1
    literals = [*FLOAT_BITS, "+snan(0x0)", "65519.0", "65520.0", "0.0e99999", "1." + "3" * 13_000]
    for _ in range(count):
        sign, fraction = rng.choice("+-"), rng.getrandbits(rng.randint(1, 130))
        exponent = rng.choice([0, limit, -limit, format_.min_exponent, rng.randint(-limit, limit)])
        exponent += rng.randint(-3, 3)
        literals += [
            f"f0x{rng.getrandbits(4 * digit_count):0{digit_count}X}",
            f"{sign}{rng.randint(0, 9)}.{fraction}e{int(exponent * math.log10(2))}",
            f"{sign}0x1.{fraction:x}p{exponent}",
            f"{sign}{rng.choice(['nan', 'snan'])}(0x{fraction:X})",
        ]
    return list(dict.fromkeys(literals))


@pytest.mark.parametrize("type_", FLOAT_FORMATS)
def test_literals_have_the_value_that_llvm_23_reads(type_):
    texts = [f"@g = global {type_} {each}" for each in generate_literals(type_, scaled(12, 1000))]
    accepted, downgraded = {}, []
    for text, expected in zip(texts, reprint_modules(texts), strict=True):
        try:
            legacy = downgrade_syntax(text).text
        except DowngradeError:
            assert expected is None, text
            continue
        if expected is None:
            assert type_ == "double" and legacy == text, text  # LLVM 22 lets it overflow.
            continue
        # Through llvmlite, so that both its reading of the literal and LLVM 23's are checked.
        accepted[text] = expected.split(type_)[-1]
        downgraded.append(str(llvmlite.binding.parse_assembly(legacy)))
    actual = [text.split(type_)[-1] for text in reprint_modules(downgraded)]
    assert dict(zip(accepted, actual, strict=True)) == accepted
    assert len(accepted) > len(texts) // 2


def create_module(literal):
    """Return a module whose @f gives the bits of `literal` as a phi's value or as an argument."""
    return f"""
define float @identity(double %unused, float %x) {{
  ret float %x
}}
define float @constant() {{
  ret float {literal}
}}
define i32 @f(i32 %a, i32 %b) {{
entry:
  switch i32 %a, label %join [ i32 0, label %argument  i32 1, label %result ]
argument:
  %passed = call float @identity(double 0.3, float noundef {literal})
  br label %join
result:
  %returned = call float @constant()
  br label %join
join:
  %x = phi float [ %passed, %argument ], [ %returned, %result ], [ {literal}, %entry ]
  %bits = bitcast float %x to i32
  ret i32 %bits
}}
"""


@pytest.mark.parametrize("literal", FLOAT_BITS)
def test_output_keeps_the_literal_and_its_value(literal):
    expected = create_module(f"bitcast (i32 {FLOAT_BITS[literal]} to float)")
    for passes in ("structurizecfg", "scopenested"):
        output = structurize(create_module(literal), passes, verify_each=True)
        assert output.count(f" {literal}") == 3
    jit.assert_same_behavior(expected, downgrade_syntax(output).text, [(0, 0), (1, 0), (2, 0)])


@pytest.mark.parametrize("literal", FLOAT_BITS)
def test_literal_is_an_operand_and_a_constant(literal):
    instruction = Instruction(f"%y = fadd nnan float {literal}, {literal}, !fpmath !0")
    assert instruction.operands == [("float", literal)] * 2
    (expected,) = struct.unpack(">f", FLOAT_BITS[literal].to_bytes(4, "big"))
    assert repr(regions.constant(parse_module(""), "float", literal).value) == repr(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fadd half %float, 1.0", "fadd half %float, 0xH3C00"),
        ("fadd half f(double 2.0), 1.0", "fadd half f(double 2.0), 0xH3C00"),
        ("{ half 1.0, bfloat 1.0 }", "{ half 0xH3C00 , bfloat 0xR3F80 }"),
        (
            "%h = type half %i = type %h double %i 1.0",
            "%h = type half %i = type %h double %i 0xH3C00",
        ),
        ("%h = type half fadd bfloat %h, 1.0", "%h = type half fadd bfloat %h, 0xR3F80"),
        ("half+inf", "half 0xH7C00"),
        ('half %f0x1 @a-inf f0x1: -inf: 1.0: "1.0" ; 1.0',) * 2,
    ],
)
def test_literal_takes_the_type_of_its_operand(text, expected):
    assert downgrade_syntax(text).text.split() == expected.split()


def test_attributes_survive_a_round_trip():
    attributes = [
        "memory(readwrite, target_mem: read)",
        "denormal_fpenv(preservesign)",
        "denormal_fpenv(float: preservesign|ieee)",
        "denormal_fpenv(dynamic|positivezero, float: ieee)",
    ]
    texts = [f"define void @f() {each} {{ ret void }}" for each in attributes]
    loaded = [llvm.disassemble(llvm.assemble(text), "") for text in texts]
    assert "memory(readwrite, target_mem0: read, target_mem1: read)" in loaded[0]
    assert '{ "denormal-fp-math"="preserve-sign,preserve-sign" }' in loaded[1]
    assert '{ "denormal-fp-math-f32"="preserve-sign,ieee" }' in loaded[2]
    assert (
        '"denormal-fp-math"="dynamic,positive-zero" "denormal-fp-math-f32"="ieee,ieee"' in loaded[3]
    )


@pytest.mark.parametrize("passes", FORMS.values())
def test_every_form_keeps_the_literals(passes):
    output = structurize(CASE.read_text(), passes)
    assert all(literal in output for literal in LEGACY_LITERALS)


def test_both_commands_accept_the_literals():
    legacy = CASE.read_text()
    for literal, replacement in LEGACY_LITERALS.items():
        legacy = legacy.replace(literal, replacement)

    def run_command(module, *arguments):
        command = [sys.executable, "-m", module, str(CASE), "-o", "-", *arguments]
        return subprocess.check_output(command, cwd=ROOT)

    elf = run_command("llvm_structurize.cli.llc", "-mcpu=gfx90a", "-filetype=obj")
    assert elf == compile_amdgpu(legacy, "gfx90a")
    assert run_command("llvm_structurize") == llvm.assemble(structurize(legacy))


@pytest.mark.parametrize(
    ("operand", "error_token", "message"),
    [
        ("float 1.0e50", "1.0e50", "floating-point literal overflows type float"),
        ("half 1.0e-999999999999999999", "1.0e-", "floating-point literal underflows type half"),
        ("float f0x3C00", "f0x3C00", "an 'f0x' literal of type float needs 8 digits"),
        ("ptr @missing", "@missing", "use of undefined value '@missing'"),
    ],
)
def test_error_location_is_in_the_original_text(operand, error_token, message):
    line = f'@"é" = global float -inf @b = global float 0.1 @c = global {operand}'
    with pytest.raises(StructurizeError) as raised:
        structurize(f"@a = global float +qnan\n{line}")
    error = raised.value
    assert (error.message, error.line, error.column) == (message, 2, line.index(error_token) + 1)


@pytest.mark.parametrize(
    "text",
    [
        "@g = global b32 5",
        "declare void @f() #0 attributes #0 = { nooutline }",
        "declare void @f() memory(newmem: none)",
        "define void @f() { newopcode i32 0 }",
        '!0 = !DIFile(filename: "a", directory: "", newField: 1)',
        "!0 = !DINewNode()",
    ],
)
def test_unknown_syntax_names_the_llvm_version(text):
    version = llvmlite.binding.llvm_version_info[0]
    with pytest.raises(StructurizeError, match=rf"note: .* LLVM {version}\..* try bitcode"):
        structurize(text)
