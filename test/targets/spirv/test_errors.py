"""An instruction with no lowering rule is an error that names the function and the instruction."""

import subprocess

import pytest

from harness.drivers import spirv
from harness.drivers.tools import CASES, require_tool
from harness.generators.ir_shader import format_handle, wrap_body
from llvm_structurize import StructurizeError
from llvm_structurize.targets import compile_spirv

READ_ONLY = 'target("spirv.VulkanBuffer", [0 x i32], 12, 0)'
STORE = "store i32 %r, GLOBAL %own"
CONSTRAINED_CONVERSION = (
    'experimental.constrained.sitofp(i32 %x, metadata !"round.upward", metadata !"fpexcept.ignore")'
)
DECLARATIONS = """declare i32 @external(i32)
@shared = addrspace(1) global i32 0
@table = global { i32, [5000000 x i32] } { i32 1, [5000000 x i32] zeroinitializer }
@undefined = external global i32
@unsized = external addrspace(3) global [0 x i32]
define i32 @recursive(i32 %n) {
  %inner = call i32 @recursive(i32 %n)
  %sum = add i32 %inner, 1
  ret i32 %sum
}"""
# The line that is marked with `!` is the expected error location.
UNSUPPORTED = {
    "the type 'i256'": "! %w = sext i32 %x to i256\n%r = trunc i256 %w to i32",
    "the type 'fp128'": "! %f = sitofp i32 %x to fp128\n%r = fptosi fp128 %f to i32",
    "over 64 bits": "%w = sext i32 %x to i128\n! %q = udiv i128 %w, 7\n%r = trunc i128 %q to i32",
    "the intrinsic 'llvm.get.rounding'": "! %r = call i32 @llvm.get.rounding()",
    "@external is not defined": "! %r = call i32 @external(i32 %x)",
    "inline assembly": '! %r = call i32 asm "nop", "=r"()',
    "@undefined is not defined": "! %r = load i32, ptr @undefined",
    "writable and in address space 1": "! %r = load i32, ptr addrspace(1) @shared",
    "comes from an integer": "%p = inttoptr i32 %x to ptr\n! %r = load i32, ptr %p",
    "or from a buffer": "%p = load ptr, GLOBAL %own\n! %r = load i32, ptr %p",
    "size of an alloca must be a constant": """! %a = alloca i32, i32 %x
%p = getelementptr i32, ptr %a, i32 %y
%r = load volatile i32, ptr %p""",
    "the limit is 65532": """%p = getelementptr i32, ptr @table, i32 %x
! %r = load i32, ptr %p""",
    "not bound to any resource": f"""
! %p = call GLOBAL @llvm.spv.resource.getpointer({READ_ONLY} poison, i32 0)
%r = load i32, GLOBAL %p""",
    "is read-only": f"""{format_handle("%source", READ_ONLY, 1)}
%p = call GLOBAL @llvm.spv.resource.getpointer({READ_ONLY} %source, i32 0)
! %r = atomicrmw add GLOBAL %p, i32 1 monotonic""",
    "alloca in a loop": """br label %loop
loop:
! %a = alloca [4 x i32]
%p = getelementptr i32, ptr %a, i32 %y
%r = load volatile i32, ptr %p
%more = icmp eq i32 %r, %x
br i1 %more, label %loop, label %done
done:""",
    "the limit is 67108864": """! %a = alloca [67108865 x i8]
%p = getelementptr i32, ptr %a, i32 %y
%r = load volatile i32, ptr %p""",
    "@unsized has no fixed size": "! %r = load i32, ptr addrspace(3) @unsized",
    "the function or alias @external": "! %r = add i32 %x, ptrtoint (ptr @external to i32)",
    "only if it is aligned": """%p = getelementptr i8, GLOBAL %own, i32 2
! %r = atomicrmw add GLOBAL %p, i32 1 monotonic, align 2""",
    "an exponent of type 'i64'": """%f = bitcast i32 %x to float
! %g = call float @llvm.ldexp(float %f, i64 3)
%r = bitcast float %g to i32""",
    "a conversion to 'i65'": """%f = bitcast i32 %x to float
! %w = fptosi float %f to i65
%r = trunc i65 %w to i32""",
    "only rounding to nearest": f"""! %f = call float @llvm.{CONSTRAINED_CONVERSION}
%r = bitcast float %f to i32""",
    "back end cannot compile this call": "! %r = call i32 @llvm.spv.wave.get.lane.count()",
}


@pytest.mark.parametrize("reason", UNSUPPORTED)
def test_the_error_points_at_the_instruction(reason):
    marked = wrap_body(f"{UNSUPPORTED[reason]}\n{STORE}", DECLARATIONS)
    line = marked[: marked.index("! %")].count("\n") + 1
    instruction = marked.splitlines()[line - 1].partition("! ")[2]
    with pytest.raises(StructurizeError) as caught:
        compile_spirv(marked.replace("! %", "%"))
    assert caught.value.line == line
    assert caught.value.message.startswith("in function @main: ")
    assert reason in caught.value.message and instruction in caught.value.message


def test_an_inlined_instruction_is_reported_in_its_own_function():
    ir = wrap_body(f"%r = call i32 @recursive(i32 %x)\n{STORE}", DECLARATIONS)
    with pytest.raises(StructurizeError, match="cannot be inlined: it is recursive"):
        compile_spirv(ir)
    callee = "define i32 @mode() {\n%mode = call i32 @llvm.get.rounding()\nret i32 %mode\n}"
    with pytest.raises(StructurizeError, match="3:1: error: in function @mode: the intrinsic"):
        compile_spirv(wrap_body(f"%r = call i32 @mode()\n{STORE}", callee))


def test_the_error_has_the_source_line_from_debug_info(tmp_path):
    source = tmp_path / "angle.c"
    source.write_text("double angle(double x) {\n\n  return x * __builtin_readcyclecounter();\n}\n")
    command = [
        require_tool("clang-22"),
        "-g",
        "-O1",
        "-fno-math-errno",
        "-S",
        "-emit-llvm",
        "-o",
        "-",
    ]
    ir = subprocess.check_output([*command, source.name], cwd=tmp_path)
    with pytest.raises(StructurizeError, match=r"@angle: at angle\.c:3: the intrinsic 'llvm\.read"):
        compile_spirv(ir, triple="spirv-unknown-vulkan1.3-library")


def test_an_entry_point_with_arguments_is_an_error():
    ir = 'define void @main(ptr %data) "hlsl.shader"="compute" {\nret void\n}'
    with pytest.raises(StructurizeError, match=r"1:1: .* @main: an entry point must have no arg"):
        compile_spirv(ir)


def test_misplaced_tokens_are_accepted_in_text_and_in_bitcode():
    source = CASES / "spirv" / "wave-sum-before-counted-loop.hlsl"
    text = spirv.compile_hlsl(source, 3, [f"-I{source.parent}"])
    assert subprocess.run([require_tool("llvm-as-22"), "-o", "-"], input=text.encode()).returncode
    command = [require_tool("llvm-as-22"), "-disable-verify", "-o", "-"]
    bitcode = subprocess.check_output(command, input=text.encode())
    assert compile_spirv(bitcode) == compile_spirv(text)


def test_invalid_text_with_tokens_gets_the_error_of_the_verifier():
    body = "%t = call token @llvm.experimental.convergence.anchor()\n%r = add i32 %missing, 1"
    with pytest.raises(StructurizeError, match="use of undefined value '%missing'") as caught:
        compile_spirv(ir := wrap_body(body))
    assert "%missing" in ir.splitlines()[caught.value.line - 1]


@pytest.mark.parametrize(
    ("parameters", "body", "reason"),
    [
        ("{ i32, i32 } %pair", "", "cannot be passed to or from a function"),
        ("ptr %p", "%c = icmp eq ptr %p, null\nstore i1 %c, ptr %p", "cannot be compared"),
        ("ptr %p", "store i32 0, ptr %p\nstore float 1.0, ptr %p", "must be accessed as one type"),
        ("", "call void @llvm.trap()", "a trap is supported only in an entry point"),
        ("", "store i32 2, ptr addrspace(3) @counter", "only an entry point .* can initialize"),
    ],
)
def test_a_library_has_further_limits(parameters, body, reason):
    library = f"""@counter = addrspace(3) global i32 1
define void @f({parameters}) {{\n{body}\nret void\n}}"""
    with pytest.raises(StructurizeError, match=f"in function @f: .*{reason}"):
        compile_spirv(library, triple="spirv-unknown-vulkan1.3-library")


def test_a_global_constructor_is_an_error():
    declarations = """define void @initialize() {\nret void\n}
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
  [{ i32, ptr, ptr } { i32 1, ptr @initialize, ptr null }]"""
    with pytest.raises(StructurizeError, match="global_ctors is not supported"):
        compile_spirv(wrap_body("", declarations))
