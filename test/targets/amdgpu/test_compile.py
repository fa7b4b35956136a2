"""`compile_amdgpu` compiles every input that `llc` compiles, with our Flow blocks."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import llvmlite
import llvmlite.binding
import pytest

from harness.drivers.tools import CASES, PUBLIC, ROOT, needs_public, require_tool, scaled
from harness.generators import kernels
from harness.oracles import gcn
from llvm_structurize import StructurizeError, StructurizeWarning, structurize
from llvm_structurize.ir.module_header import get_declared_triple
from llvm_structurize.targets import amdgpu, compile_amdgpu
from llvm_structurize.targets.amdgpu import tuning

KERNEL = (ROOT / "examples" / "kernel.ll").read_text()
GFX90A = amdgpu.Machine(amdgpu.DEFAULT_TRIPLE, "gfx90a")
SKIP = "-structurizecfg-skip-uniform-regions"
STRUCTURIZER_PASSES = {"fix-irreducible", "unify-loop-exits", "structurizecfg"}


def compile_to_assembly(ir, cpu="gfx90a", **options):
    return compile_amdgpu(ir, cpu, filetype="asm", **options).decode()


def read_case(name, directory="amdgpu"):
    return (CASES / directory / f"{name}.ll").read_text()


def run_llc(text, *flags):
    command = [require_tool("llc-22"), *flags, "-o", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True, timeout=60)


def find_opcodes(text):
    return re.findall(r"(?m)^\t([sv]_\w+|global_\w+)", text)


def test_every_input_type_gives_the_same_object():
    expected = compile_amdgpu(KERNEL, "gfx90a")
    assert expected.startswith(b"\x7fELF")
    loaded = llvmlite.binding.parse_assembly(KERNEL)
    reformatted = "\ufeff" + KERNEL.replace("\n", "\r\n").replace("target triple", "target\ttriple")
    for ir in (KERNEL.encode(), loaded, loaded.as_bitcode(), reformatted):
        assert compile_amdgpu(ir, "gfx90a") == expected


def test_neither_stage_runs_the_llvm_structurizer():
    messages = []
    compile_to_assembly(KERNEL, options=["-debug-pass=Arguments"], on_message=messages.append)
    executed_passes = set(re.findall(r" -(\S+)", "".join(messages)))
    baseline = run_llc(
        KERNEL, "-mcpu=gfx90a", "-disable-verify", "-debug-pass=Arguments"
    ).stderr.decode()
    structurizer_analyses = {"domfrontier", "regions"}
    assert (
        set(re.findall(r" -(\S+)", baseline)) - executed_passes
        == STRUCTURIZER_PASSES | structurizer_analyses
    )


def test_flow_blocks_in_the_assembly_come_from_our_structurizer():
    codegen = amdgpu.amdgpu_split(GFX90A)
    before = codegen.first_half(KERNEL)
    assert "Flow" not in before
    # LLVM also names its blocks Flow, so ours are renamed to distinguish them.
    text = codegen.second_half(codegen.structurize(before).replace("Flow", "Ours"), "asm").decode()
    assert "; %Ours" in text
    assert "Flow" not in text
    assert "; Occupancy: 8" in text


@pytest.mark.parametrize("level", range(4))
def test_llvm_structurizer_between_the_stages_matches_llc(level):
    codegen = amdgpu.amdgpu_split(GFX90A._replace(level=level))
    control = codegen.second_half(
        codegen.llvm_structurize(codegen.first_half(KERNEL)), "asm"
    ).decode()
    baseline = run_llc(KERNEL, "-mcpu=gfx90a", f"-O{level}").stdout.decode()
    assert find_opcodes(control) == find_opcodes(baseline) != []


@pytest.mark.parametrize("passes", ["", "scopenested", "mergereturn"])
def test_verifier_always_runs(passes):
    with pytest.raises(StructurizeError, match="@collatz: not in Flow form"):
        compile_amdgpu(KERNEL, "gfx90a", passes=passes)


def test_skipped_function_fails_verification():
    with pytest.raises(StructurizeError, match="not in Flow form"):
        compile_amdgpu(
            read_case("musttail-beside-return", "regressions"),
            passes="structurizecfg<skip-unsupported>",
        )


def test_invalid_input_error_has_a_source_location():
    with pytest.raises(StructurizeError, match="undefined value") as raised:
        compile_amdgpu(KERNEL.replace("add i32 %triple", "add i32 %tripel"), "gfx90a")
    assert (raised.value.line, raised.value.column, raised.value.filename) == (27, 17, None)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"cpu": "gfx9000"}, "unknown processor 'gfx9000'"),
        ({"triple": "x86_64-linux-gnu"}, "must begin with 'amdgcn'"),
        ({"level": 4}, "level must be"),
        ({"filetype": "exe"}, "filetype must be"),
        ({"features": '+a" b'}, "expected features"),
        ({"options": ["-no-such"]}, "unknown option '-no-such'"),
        ({"options": ["-amdgpu-dpp-combine=perhaps"]}, "perhaps"),
        ({"passes": "nonsense"}, "unknown pass"),
        ({"tune": ["nonsense"]}, "unknown pass"),
    ],
)
def test_invalid_argument_is_rejected(options, expected_message):
    with pytest.raises(StructurizeError, match=expected_message):
        compile_amdgpu(KERNEL, **{"cpu": "gfx90a"} | options)


def test_unsupported_llvmlite_version_is_reported(monkeypatch):
    monkeypatch.setattr(llvmlite, "__version__", "0.44.0")
    with pytest.raises(StructurizeError, match=r"needs llvmlite 0\.45 or later, not 0\.44"):
        compile_amdgpu(KERNEL)


def test_function_attributes_select_processor_and_features():
    header = '%limit) "target-cpu"="gfx1100" "target-features"="+dpp" {'
    text = KERNEL.replace("%limit) {", header)
    assert "--gfx1100" in compile_to_assembly(text, None)
    assert "exec_lo" in compile_to_assembly(text, None)
    assert "exec_lo" not in compile_to_assembly(text, None, features="+wavefrontsize64")


def test_concurrent_compilations_match_serial_ones():
    texts = [kernels.build_module([kernels.generate_sample(seed)]) for seed in range(6)]
    jobs = [(text, cpu) for text in texts for cpu in ("gfx90a", "gfx1100")]
    expected = [compile_amdgpu(*job) for job in jobs]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda job: compile_amdgpu(*job), jobs)) == expected


@pytest.mark.filterwarnings("ignore::llvm_structurize.StructurizeWarning")
@pytest.mark.parametrize("name", ["chain-call-in-two-arms", "musttail-beside-return"])
@pytest.mark.parametrize("level", range(4))
def test_tail_and_chain_calls_remain_exits(name, level):
    options = {"level": level, "options": ["-verify-machineinstrs"]}
    assert (
        compile_to_assembly(read_case(name, "regressions"), "gfx1100", **options).count(
            "s_setpc_b64"
        )
        == 2
    )
    assert compile_amdgpu(read_case(name, "regressions"), "gfx1100", **options).startswith(
        b"\x7fELF"
    )


UNSUPPORTED = """
declare hidden void @next(i32 inreg, i32)
define void @unsupported(i32 inreg %a, i32 %b) {
  %go = icmp eq i32 %a, 0
  br i1 %go, label %jump, label %stay
jump:
  musttail call void @next(i32 inreg %a, i32 %b)
  ret void
stay:
  %is.low = icmp ult i32 %b, 7
  br i1 %is.low, label %low, label %high
low:
  store volatile i32 1, ptr addrspace(3) null
  br label %end
high:
  store volatile i16 2, ptr addrspace(3) null
  br label %end
end:
  ret void
}
"""


def test_divergent_tail_call_becomes_a_non_tail_call():
    text = read_case("musttail-beside-return", "regressions").replace(" inreg", "")
    code = compile_to_assembly(text.replace("%b) {", "%b) norecurse {"))
    assert code.count("s_swappc_b64") == code.count("s_setpc_b64") == 1


def test_only_the_unsupported_function_falls_back_to_llvm():
    """Its divergent branch needs LLVM's passes, and the others must not get them as well."""
    supported = kernels.build_module([kernels.generate_sample(seed) for seed in range(8)])
    with pytest.warns(StructurizeWarning, match="@unsupported: .*LLVM's structurizer"):
        mixed = tuning.split_functions(compile_to_assembly(supported + UNSUPPORTED))
    assert "%Flow" in mixed["unsupported"]
    for name, separate in tuning.split_functions(compile_to_assembly(supported)).items():
        assert find_opcodes(mixed[name]) == find_opcodes(separate)


def test_fallback_in_a_module_with_tokens_and_debug_info():
    debug = (CASES.parent / "ir" / "inputs" / "debug-records.ll").read_text()
    tokens = """define void @tokens() convergent {
      %token = call token @llvm.experimental.convergence.entry()
      ret void
    }"""
    with pytest.warns(StructurizeWarning, match="@unsupported"):
        assert "\t.loc\t" in compile_to_assembly(
            debug + UNSUPPORTED + tokens, triple=amdgpu.DEFAULT_TRIPLE
        )


@pytest.mark.parametrize("cpu", ["gfx90a", "gfx1100"])
@pytest.mark.parametrize(("b", "step"), [(0, 100), (1, 1)])
def test_asm_goto_in_a_divergent_loop(cpu, b, step):
    kernel = gcn.load_kernels(compile_to_assembly(read_case("asm-goto-in-loop"), cpu))["k"]
    assert kernel.run(b).memory == [step * (lane + 1) for lane in range(kernel.lanes)]


@pytest.mark.parametrize(("b", "first"), [(0, 30), (1, 20), (2, 10)])
def test_asm_gotos_in_unnamed_blocks(b, first):
    kernel = gcn.load_kernels(compile_to_assembly(read_case("asm-gotos-in-a-row")))["k"]
    assert kernel.run(b).memory == [first] * 9 + [5 if b else 30] * 55


@pytest.mark.parametrize(("limit", "voted"), [(40, 300), (39, 200), (0, 200)])
def test_branch_on_an_inverted_ballot(limit, voted):
    kernel = gcn.load_kernels(compile_to_assembly(read_case("branch-on-inverted-ballot")))["k"]
    assert kernel.run(limit).memory == [voted] * 40 + [100] * 24


def insert_inline_asm(code):
    return KERNEL.replace("  ret void", f'  call void asm sideeffect "{code}", ""()\n  ret void')


def test_inline_assembly_in_an_object(monkeypatch, tmp_path):
    (tmp_path / "k.o").write_bytes(compile_amdgpu(insert_inline_asm("s_nop 7"), "gfx90a"))
    require_tool("llvm-mc-22")
    assert b"s_nop 7" in subprocess.check_output(
        [require_tool("llvm-objdump-22"), "-d", tmp_path / "k.o"]
    )
    with pytest.raises(StructurizeError, match=r"(?s)llvm-mc failed.*invalid instruction"):
        compile_amdgpu(insert_inline_asm("nonsense"), "gfx90a")
    monkeypatch.setenv("PATH", "")
    assert compile_amdgpu(insert_inline_asm("; a comment"), "gfx90a").startswith(b"\x7fELF")
    with pytest.raises(StructurizeError, match="put llvm-mc on PATH"):
        compile_amdgpu(insert_inline_asm("; a comment\\0As_nop 7"), "gfx90a")


@pytest.mark.parametrize(
    ("options", "pipelines"),
    [
        ({"skip_uniform_regions": True}, ["structurizecfg<skip-uniform-regions>"]),
        ({"options": [SKIP]}, ["structurizecfg<skip-uniform-regions>"]),
        ({"options": [SKIP, f"-{SKIP}=false"]}, ["structurizecfg"]),
        (
            {"options": [f"{SKIP}=1"], "tune": ["mergereturn,structurizecfg<skip-unsupported>"]},
            [
                "structurizecfg<skip-uniform-regions>",
                "mergereturn,structurizecfg<skip-uniform-regions;skip-unsupported>",
                "structurizecfg",
            ],
        ),
    ],
)
def test_llvm_skip_uniform_regions_flag_sets_the_pass_option(monkeypatch, options, pipelines):
    calls = []

    def record_call(codegen, text, requested):
        calls.append((requested, codegen.machine.options))
        return codegen.structurize(text)

    monkeypatch.setattr(amdgpu, "structurize_best", record_call)
    compile_to_assembly(KERNEL, passes="structurizecfg", **options)
    assert calls == [(pipelines, ())]


def test_pass_option_overrides_the_flag_in_both_commands():
    text, passes = (
        read_case("diamonds-in-loop", "uniform"),
        "structurizecfg<no-skip-uniform-regions>",
    )
    masked = compile_to_assembly(text, passes="structurizecfg")
    assert compile_to_assembly(text, passes=passes, options=[SKIP]) == masked
    assert compile_to_assembly(text, passes="structurizecfg", options=[SKIP]) != masked
    command = [sys.executable, "-m", "llvm_structurize", "-S", SKIP, f"-passes={passes}"]
    output = subprocess.check_output(command, input=text, text=True, cwd=ROOT)
    assert output == structurize(text, "structurizecfg")


def test_verifier_receives_the_form_option():
    text = """define amdgpu_kernel void @k(ptr addrspace(1) %p, i1 %c) {
      br i1 %c, label %a, label %b, !structurizecfg.uniform !{}
    a:
      store volatile i32 1, ptr addrspace(1) %p
      br label %end
    b:
      store volatile i16 2, ptr addrspace(1) %p
      br label %end
    end:
      ret void
    }"""
    assert "Flow" not in compile_to_assembly(text, passes="verify<flow;skip-uniform-regions>")
    with pytest.raises(StructurizeError, match="not in Flow form"):
        compile_to_assembly(text, passes="")


@needs_public
@pytest.mark.filterwarnings("ignore::llvm_structurize.StructurizeWarning")
def test_public_files_compile_if_llc_compiles_them():
    """The quick run selects the AMDGPU files. The full run retargets the others too."""
    compiled = 0
    for path in sorted(PUBLIC.rglob("*.ll")):
        text = path.read_text(errors="replace")
        if scaled("amdgcn" in text, "spirv" not in str(path)):
            declared = get_declared_triple(text)
            triple = declared if "amdgcn" in declared else amdgpu.DEFAULT_TRIPLE
            if not run_llc(text, f"-mtriple={triple}", "-mcpu=gfx90a", "-filetype=obj").returncode:
                assert compile_amdgpu(text, "gfx90a", triple=triple).startswith(b"\x7fELF"), path
                compiled += 1
    assert compiled >= 5


def test_example_output_assembles(tmp_path):
    example = ROOT / "examples" / "llvmlite_kernel.py"
    text = subprocess.check_output([sys.executable, example, "gfx90a"], cwd=tmp_path)
    assert b"; %Flow" in text
    command = [
        require_tool("llvm-mc-22"),
        "-triple=amdgcn-amd-amdhsa",
        "-mcpu=gfx90a",
        "-filetype=obj",
    ]
    assert subprocess.check_output(command, input=text).startswith(b"\x7fELF")
