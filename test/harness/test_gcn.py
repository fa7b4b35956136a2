"""The machine code interpreter accepts correct code from LLVM, and detects miscompiled code."""

import pytest

from harness.drivers import llc
from harness.drivers.tools import CASES, scaled
from harness.generators import kernels, shapes
from harness.oracles import gcn

every_cpu = pytest.mark.parametrize("cpu", llc.CPUS)
STORE = "v_lshlrev_b32_e32 v0, 2, v0\nglobal_store_dword v0, v1, s[2:3]\n"


def assemble_kernel(code, lanes=64):
    """Return a kernel that runs `code`, with the buffer in s[2:3], and then stores v1."""
    lines = f"s_load_dwordx2 s[2:3], s[0:1], 0x0\n{code}\n{STORE}s_endpgm".splitlines()
    listing = "".join(f"{line}\n" if line.endswith(":") else f"\t{line}\n" for line in lines)
    return gcn.Kernel(listing, f".amdhsa_wavefront_size32 {int(lanes == 32)}\n")


def run_case(name, cpu, flags, *arguments):
    text = (CASES / "flow" / f"{name}.ll").read_text()
    return gcn.load_kernels(llc.compile_to_assembly(text, cpu, *flags))["k"].run(*arguments)


@every_cpu
def test_llc_code_for_reducible_kernels_is_correct(cpu):
    reducible = [shape for shape in shapes.SHAPES if shape != "irreducible"]
    functions = [
        kernels.generate_sample(seed, shape=reducible[seed % len(reducible)])
        for seed in range(scaled(64, 2000))
    ]
    expected = gcn.compute_expected_stores(functions, 5, 77)
    loaded = gcn.load_kernels(llc.compile_to_assembly(kernels.build_module(functions), cpu))
    assert loaded.keys() == expected.keys()
    for name, kernel in loaded.items():
        assert kernel.lanes == {"gfx90a": 64, "gfx1100": 32}[cpu]
        assert gcn.check_kernel(kernel, expected[name], 5, 77).error is None, name
    assert "of lane 0 is" in gcn.check_kernel(loaded["k0"], expected["k0"], 5, 78).error


@every_cpu
def test_detects_if_with_shared_join(cpu):
    correct, miscompiled = (
        run_case("trap-divergent-if-shares-join", cpu, flags, 1).stores
        for flags in ([], [llc.AFTER_STRUCTURIZER])
    )
    assert correct == [[2, 3] if lane < 7 else [3] for lane in range(len(correct))]
    assert miscompiled != correct


@every_cpu
def test_detects_loop_exit_into_join(cpu):
    correct, miscompiled = (
        run_case("trap-uniform-loop-exits-into-join", cpu, flags, 3).memory
        for flags in ([], [llc.AFTER_STRUCTURIZER])
    )
    assert correct == [7 if lane < 16 else 1000 + 81 * 3 for lane in range(len(correct))]
    assert miscompiled != correct


def test_exec_mask_disables_lanes_and_each_instruction_counts_once():
    run = assemble_kernel(
        """v_mov_b32_e32 v1, 0
.Lagain:
v_add_u32_e32 v1, 1, v1
v_cmp_lt_u32_e32 vcc, v1, v0
s_and_b64 exec, exec, vcc
s_cbranch_execnz .Lagain
s_mov_b64 exec, -2"""
    ).run()
    assert run.stores == [[], *([lane] for lane in range(1, 64))]
    assert run.issued == 2 + 63 * 4 + 4


def test_dual_issue_reads_before_it_writes():
    code = "v_mov_b32_e32 v2, 5\nv_dual_mov_b32 v2, 9 :: v_dual_add_nc_u32 v1, v2, v0"
    run = assemble_kernel(code, lanes=32).run()
    assert (run.memory, run.issued) == (list(range(5, 37)), 6)


def test_half_register_write_preserves_the_other_half():
    code = "v_mov_b32_e32 v1, 0x50006\nv_and_b16 v1.h, v1.l, v0.l"
    assert assemble_kernel(code, lanes=32).run().memory == [
        (lane & 6) << 16 | 6 for lane in range(32)
    ]


@pytest.mark.parametrize("code", ["s_nop 0", "v_mov_b32_e32 v1, s20"])
def test_registers_start_with_random_values(code):
    first, second = (assemble_kernel(code).run(seed=seed).memory for seed in (1, 2))
    assert 0 not in first
    assert first != second


@pytest.mark.parametrize(
    "line",
    [
        "v_sin_f32_e32 v1, v0",
        "v_add_u32_e64 v1, v0, v0 clamp",
        "v_mov_b32_dpp v1, v0 row_shl:1",
        "v_mov_b32_e32 v1, src_shared_base",
        "s_sleep 1",
        "ds_max_u32 v1, v0",
    ],
)
def test_unsupported_instruction_is_rejected_even_if_unreachable(line):
    with pytest.raises(gcn.UnknownInstructionError, match=line):
        assemble_kernel(f"s_endpgm\n{line}")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (".Lspin:\ns_branch .Lspin", "has not terminated"),
        ("v_add_u32_e32 v0, 1, v0", "out of bounds"),
        ("s_load_dword s4, s[2:3], 0x100", "out of bounds"),
        ("s_load_dword s4, s[2:3], 0x2", "misaligned"),
    ],
)
def test_run_time_errors_raise(code, message):
    with pytest.raises(gcn.ExecutionError, match=message):
        assemble_kernel(code).run(limit=100)


def format_select(predicate):
    return f"%c = icmp {predicate} i32 %x, %y\n%r = select i1 %c, i32 %x, i32 %y"


def format_wide_operation(opcode):
    """Return IR for the high half of the 64-bit operation `opcode`."""
    return f"""%wx = zext i32 %x to i64\n%wy = zext i32 %y to i64\n%w = {opcode} i64 %wx, %wy
%high = lshr i64 %w, 32\n%r = trunc i64 %high to i32"""


RARE_OPERATIONS = [
    *(f"%n = and i32 %y, 31\n%r = {shift} i32 %x, %n" for shift in ("shl", "lshr", "ashr")),
    *map(format_select, ("ult", "ugt", "slt", "sgt")),
    *map(format_wide_operation, ("add", "sub", "mul")),
    *(f"%n = shl i32 %x, 3\n%r = {opcode} i32 %n, %y" for opcode in ("add", "or")),
    "%n = add i32 %x, %y\n%r = shl i32 %n, 5",
    "%n = xor i32 %x, %y\n%r = xor i32 %n, -1",
    "%n = and i32 %x, %y\n%r = or i32 %n, %b",
    "%n = or i32 %x, %y\n%r = or i32 %n, %b",
    "%n = lshr i32 %x, 5\n%r = and i32 %n, 1023",
    "%n = lshr i32 %x, 5\n%m = shl i32 %y, 27\n%r = or i32 %n, %m",
    "%n = ashr i32 %x, 9\n%m = ashr i32 %y, 9\n%r = mul i32 %n, %m",
    "%n = lshr i32 %x, 9\n%m = lshr i32 %y, 9\n%p = mul i32 %n, %m\n%r = add i32 %p, %b",
]


@every_cpu
@pytest.mark.parametrize("source", ["%a", "%b"], ids=["vector", "scalar"])
def test_rare_arithmetic_matches_the_jit(cpu, source):
    header = f"define i32 @f(i32 %a, i32 %b) {{\n%x = mul i32 {source}, -1640531535\n"
    header += f"%y = mul i32 {source}, 1935289751\n"
    functions = [f"{header}{code}\n  ret i32 %r\n}}\n" for code in RARE_OPERATIONS]
    loaded = gcn.load_kernels(llc.compile_to_assembly(kernels.build_module(functions), cpu))
    for b in (3, -77, 123456789, 2**30):
        for name, expected in gcn.compute_expected_stores(functions, b, b).items():
            assert gcn.check_kernel(loaded[name], expected, b, b).error is None, RARE_OPERATIONS[
                int(name[1:])
            ]
