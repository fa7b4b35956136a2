"""`llvm-structurize-llc`, run as a build system would run it."""

import shutil
import subprocess
import sys

import pytest

from harness.drivers.tools import CASES, ROOT
from llvm_structurize.cli.llc import parse_arguments
from llvm_structurize.targets import compile_amdgpu, compile_spirv

KERNEL = (ROOT / "examples" / "kernel.ll").read_bytes()


@pytest.fixture
def llc(tmp_path, monkeypatch):
    """A function that runs the command in the directory of `kernel.ll`, with an empty PATH."""
    shutil.copy(ROOT / "examples" / "kernel.ll", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("PATH", "")

    def run(command_line, stdin=b""):
        command = [sys.executable, "-m", "llvm_structurize.cli.llc", *command_line.split()]
        return subprocess.run(command, input=stdin, cwd=tmp_path, capture_output=True, timeout=120)

    return run


def test_default_output_path_matches_llc(llc, tmp_path):
    assembly = compile_amdgpu(KERNEL, "gfx90a", filetype="asm")
    assert llc("-mcpu=gfx90a", KERNEL).stdout == assembly
    for flags in ("-filetype=null", "", "-filetype=obj", "-o other"):
        result = llc(f"-mcpu=gfx90a kernel.ll {flags}")
        assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
        assert (tmp_path / "kernel.s").exists() == ("null" not in flags)
    assert (tmp_path / "kernel.s").read_bytes() == (tmp_path / "other").read_bytes() == assembly
    assert (tmp_path / "kernel.o").read_bytes() == compile_amdgpu(KERNEL, "gfx90a")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("-O0", {"level": 0}),
        ("-mtriple=amdgcn-amd-amdpal", {"triple": "amdgcn-amd-amdpal"}),
        ("-mattr=+wavefrontsize64 -mattr -cumode", {"features": "+wavefrontsize64,-cumode"}),
        (
            "-passes=structurize-regions,structurizecfg",
            {"passes": "structurize-regions,structurizecfg"},
        ),
        ("--global-isel -relocation-model=pic", {"options": ["-global-isel"]}),
    ],
)
def test_each_option_has_its_effect(llc, flags, options):
    expected = compile_amdgpu(KERNEL, "gfx1100", filetype="asm", **options)
    assert expected != compile_amdgpu(KERNEL, "gfx1100", filetype="asm")
    assert llc(f"-mcpu=gfx1100 {flags}", KERNEL).stdout == expected


def test_a_closed_stderr_loses_only_the_warning(llc):
    path = CASES / "regressions" / "musttail-beside-return.ll"
    script = '"$0" -m llvm_structurize.cli.llc -mcpu=gfx90a "$1" -o - 2>&-'
    result = subprocess.run(["/bin/sh", "-c", script, sys.executable, path], capture_output=True)
    assert (result.returncode, result.stdout) == (0, llc("-mcpu=gfx90a", path.read_bytes()).stdout)


def test_spirv_shader_is_compiled(llc):
    shader = (ROOT / "examples" / "shader.ll").read_bytes()
    assert llc("-O3 -filetype=obj", shader).stdout == compile_spirv(shader)
    assert b"not supported for SPIR-V" in llc("-tune", shader).stderr


def test_equivalent_option_syntaxes_parse_equally():
    expected = parse_arguments(["-mcpu=gfx90a", "-O3", "-o", "-", "-tune", "-stats", "in.ll"])
    assert (expected.O, expected.o, expected.tune, expected.llvm_options) == (
        3,
        "-",
        True,
        ["-stats"],
    )
    alternative_syntax = ["--mcpu", "gfx90a", "--O=3", "-o=-", "--tune", "--stats", "--", "in.ll"]
    assert parse_arguments(alternative_syntax) == expected


def test_warnings_and_llvms_dumps_go_to_stderr(llc):
    text = (CASES / "regressions" / "musttail-beside-return.ll").read_bytes()
    result = llc("-mcpu=gfx90a -print-after=si-annotate-control-flow", text)
    assert result.returncode == 0
    assert result.stderr.count(b"falling back to LLVM's structurizer") == 1
    assert b"IR Dump After" in result.stderr
    assert b"IR Dump After" not in result.stdout


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("missing.ll", "missing.ll: error: cannot read"),
        ("-", "<stdin>:1:1: error: expected top-level entity"),
        ("kernel.ll -mcpu=gfx1", "unknown processor 'gfx1'"),
        ("kernel.ll -O7", "invalid choice"),
        ("kernel.ll -filetpe=obj", "unknown option '-filetpe=obj'"),
        ("kernel.ll kernel.ll", "several inputs need -output-dir"),
        ("kernel.ll -mcpu", "expected one argument"),
        ("kernel.ll -passes=mergereturn", "not in Flow form"),
        ("kernel.ll -time-limit=-1", "non-negative integer"),
        ("kernel.ll -memory-limit=1", "out of memory"),
    ],
)
def test_error_leaves_output_unchanged(llc, tmp_path, command_line, message):
    (tmp_path / "out").write_text("older")
    result = llc(f"-o out {command_line}", b"nonsense")
    assert (result.returncode, (tmp_path / "out").read_text()) == (1, "older")
    assert message in result.stderr.decode()
    assert b"Traceback" not in result.stderr
