"""`llvm-structurize-llc -kernel=NAME` writes what `build_kernel` returns."""

import json
from pathlib import Path

import pytest

from llvm_structurize.cli.llc import run_command
from llvm_structurize.targets import build_kernel

MODULE = """
declare double @twice(double)
define void @scale(ptr %p, double %x) {
  %y = call double @twice(double %x)
  store double %y, ptr %p
  ret void
}
"""
LIBRARY = "define double @twice(double %x) { %y = fadd double %x, %x ret double %y }"


@pytest.fixture(autouse=True)
def _write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.ll").write_text(MODULE)
    Path("library.ll").write_text(LIBRARY)


@pytest.mark.parametrize(
    ("options", "target", "output"),
    [("-filetype=obj", "vulkan", "k.o"), ("-filetype=hsaco -mcpu=gfx90a", "gfx90a", "k.hsaco")],
)
@pytest.mark.usefixtures("code_object_tools")
def test_output_equals_that_of_the_function(options, target, output):
    common = "k.ll -kernel=scale -workgroup-size=8,4 -library=library.ll -kernel-info=k.json"
    assert run_command(f"{common} {options}".split()) == 0
    kernel = build_kernel(
        MODULE, "scale", target=target, workgroup_size=(8, 4), libraries=[LIBRARY]
    )
    assert Path(output).read_bytes() == kernel.binary
    interface = json.loads(Path("k.json").read_text())
    assert interface["workgroup_size"] == [8, 4, 1]
    assert interface["features"] == sorted(kernel.features)
    assert interface["arguments"] == [vars(each) for each in kernel.arguments]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-kernel=scale", "undefined symbol 'twice'"),
        ("-kernel=scale -tune", "-kernel does not take"),
        ("-kernel=scale -filetype=hsaco", "an AMDGPU kernel needs -mcpu"),
        ("-workgroup-size=8", "need -kernel"),
        ("-mtriple=spirv-vulkan-compute -filetype=hsaco", "hsaco is not supported for SPIR-V"),
    ],
)
def test_error_writes_no_output(options, message, capfd):
    assert run_command(["k.ll", *options.split()]) == 1
    assert message in capfd.readouterr().err
    assert {path.name for path in Path().iterdir()} == {"k.ll", "library.ll"}
