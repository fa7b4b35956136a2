"""`validate=True`, `-validate` and `llvm-structurize-tv`."""

import os
import subprocess
import sys

import pytest

from harness.drivers.tools import CASES, ROOT
from harness.generators import logic_functions
from llvm_structurize import StructurizeError, register_pass, structurize, validate_translation
from llvm_structurize.pipeline import parallel
from llvm_structurize.pipeline.registry import PASSES, Pass, PassKind
from llvm_structurize.targets import compile_amdgpu, compile_spirv
from llvm_structurize.targets.amdgpu.tuning import DEFAULT_PIPELINE

KERNEL = """\
@cell = addrspace(3) global i32 poison
define void @main() #0 {
entry:
  %v = load volatile i32, ptr addrspace(3) @cell
  %c = icmp eq i32 %v, 0
  br i1 %c, label %then, label %end
then:
  store volatile i32 1, ptr addrspace(3) @cell
  br label %end
end:
  ret void
}
attributes #0 = { "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" }
"""
AMDGPU_KERNEL = KERNEL.replace("define void", "define amdgpu_kernel void")
PLUGIN = """
from llvm_structurize import register_pass

@register_pass("swap-arms")
def swap_arms(function):
    function.blocks[0].terminator.edges.reverse()
"""
NOT_PROVED = "in function @main: not proved: "


@pytest.fixture
def swap_arms():
    """The name of a pass that miscompiles `KERNEL`."""
    register_pass("swap-arms")(lambda function: function.blocks[0].terminator.edges.reverse())
    yield "swap-arms"
    del PASSES["swap-arms"]


def run_command(module, *arguments, input_text=""):
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        input=input_text,
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )


def test_structurize_rejects_a_miscompile_only_if_asked(swap_arms):
    assert structurize(KERNEL, swap_arms) != KERNEL
    with pytest.raises(StructurizeError, match=NOT_PROVED) as error:
        structurize(KERNEL, swap_arms, validate=True)
    assert error.value.line == 2


def test_passes_next_to_the_optimizer_are_validated(swap_arms):
    assert structurize(KERNEL, "default<O0>,structurizecfg", validate=True)
    with pytest.raises(StructurizeError, match=NOT_PROVED):
        structurize(KERNEL, f"default<O0>,{swap_arms}", validate=True)


def test_validation_is_spread_over_workers_for_a_smaller_module(monkeypatch, caplog):
    text = "".join(KERNEL.replace("@main", f"@f{n}").replace("@cell", f"@g{n}") for n in range(2))
    monkeypatch.setattr(parallel, "MIN_PARALLEL_SIZE", 2 * len(text))
    with caplog.at_level("INFO"):
        outputs = [structurize(text, validate=validate, jobs=2) for validate in (False, True)]
    assert outputs[0] == outputs[1]
    assert caplog.messages == [
        "running the passes in this process",
        "running the passes in 2 forked workers",
    ]


@pytest.mark.parametrize(
    ("compile_ir", "text", "passes"),
    [
        (
            lambda ir, **options: compile_amdgpu(ir, "gfx90a", **options),
            AMDGPU_KERNEL,
            "structurizecfg",
        ),
        (compile_spirv, KERNEL, "spirv-structurizer"),
    ],
    ids=["amdgpu", "spirv"],
)
def test_a_target_rejects_a_miscompile(swap_arms, compile_ir, text, passes):
    assert compile_ir(text, validate=True) == compile_ir(text)
    with pytest.raises(StructurizeError, match=NOT_PROVED):
        compile_ir(text, passes=f"{swap_arms},{passes}", validate=True)


def test_workers_validate_an_output_with_new_metadata(monkeypatch, caplog):
    monkeypatch.setattr(parallel, "_benefits_from_workers", lambda *_: True)
    text = (CASES / "nested-loops-share-exit.ll").read_text()
    with caplog.at_level("INFO"):
        after = structurize(text, "scopenested", validate=True, jobs=2)
    assert "!dx.BranchKind" in after
    assert caplog.messages == ["running the passes in 2 forked workers"]


def test_the_command_writes_no_output_that_is_not_proved(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    options = "-load-pass-plugin", tmp_path / "plugin.py", "-passes=swap-arms", "-S", "-validate"
    process = run_command("llvm_structurize", *options, input_text=KERNEL)
    assert (process.returncode, process.stdout) == (1, "")
    assert NOT_PROVED in process.stderr


def test_llc_accepts_the_option():
    options = "-validate", "-mcpu=gfx90a"
    process = run_command("llvm_structurize.cli.llc", *options, input_text=AMDGPU_KERNEL)
    assert (process.returncode, process.stderr) == (0, "")
    assert "s_endpgm" in process.stdout


@pytest.mark.parametrize(
    ("after", "status", "output", "message"),
    [
        (KERNEL.replace("%v", "%w"), 0, "proved 1 of 1 functions\n", ""),
        (KERNEL.replace("eq", "ne"), 1, "proved 0 of 1 functions\n", NOT_PROVED),
        (KERNEL.replace("%v,", "%w,"), 1, "", "<stdin>:5:"),
    ],
    ids=["proved", "not-proved", "invalid"],
)
def test_tv(tmp_path, after, status, output, message):
    (tmp_path / "before.ll").write_text(KERNEL)
    process = run_command("llvm_structurize.cli.tv", tmp_path / "before.ll", "-", input_text=after)
    assert (process.returncode, process.stdout) == (status, output)
    assert message in process.stderr if message else not process.stderr


def test_tv_needs_two_files():
    process = run_command("llvm_structurize.cli.tv", "only.ll")
    assert process.returncode == 1
    assert "expected two files" in process.stderr


AMDGPU_PASSES = f"{DEFAULT_PIPELINE},hoist-tests,fold-constant-phis"


def test_pipeline_is_proved_pass_by_pass_if_not_in_one_step():
    before = structurize(logic_functions.generate(100534), "lower-switch")
    after = structurize(before, AMDGPU_PASSES, validate=True)
    assert not any(result.is_proved for result in validate_translation(before, after))


@pytest.mark.parametrize("wrong_index", range(3))
def test_no_step_of_a_pipeline_escapes_validation(wrong_index, monkeypatch):
    def swap_edges(function):
        function.blocks[0].terminator.edges.reverse()

    def add_dead_code(function):
        function.blocks[0].append(f"{function.create_unique_name('dead')} = add i32 1, 2")

    for name, run in ("wrong", swap_edges), ("right", add_dead_code):
        monkeypatch.setitem(PASSES, name, Pass(name, PassKind.TRANSFORM, run, ""))
    names = ["right"] * 3
    structurize(KERNEL, ",".join(names), validate=True)
    names[wrong_index] = "wrong"
    with pytest.raises(StructurizeError, match=NOT_PROVED):
        structurize(KERNEL, ",".join(names), validate=True)
