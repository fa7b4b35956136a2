"""The command that writes CHECK lines."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

from harness.drivers.tools import require_tool
from llvm_structurize.lit.update import update_tests

TWO_RETURNS = """\
define i32 @f(i1 %c) { ; two returns
entry:
  ; Which one?
  br i1 %c, label %a, label %b
a:
  ret i32 1
b:
  ret i32 2
}
"""
UNUSUAL_SYNTAX = """\
define { i32, i32 } @"g {{x}} [[y]]"(i1 %c)
{
  br label %END.
END.:
  br label %NEXT
NEXT:
  ret { i32, i32 } { i32 1, i32 2 }
}
define void @one_line() { ret void }
"""
RUN = "; RUN: llvm-structurize -S -p mergereturn %s | FileCheck %s\n"


@pytest.fixture
def update(suite):
    def run_update(text, *options, status=0):
        test = suite / "t.ll"
        test.write_bytes(text.encode())
        assert update_tests([*options, str(test)]) == status
        return test.read_bytes().decode()

    return run_update


@pytest.mark.parametrize("filecheck", [None, "FileCheck-22"])
def test_generated_checks_pass_and_are_idempotent(update, lit, suite, filecheck):
    options = [f"-Dfilecheck={require_tool(filecheck)}"] if filecheck else []
    text = update(
        "; RUN: llvm-structurize -S -split-input-file -p scopenested %s -o %t\n"
        "; RUN: FileCheck %s --check-prefix IR \\\n"
        "; RUN:   --input-file %t\n"
        "; RUN: llvm-structurize -disable-output -split-input-file -p 'print<regions>' %s 2>&1 \\\n"
        "; RUN:   | FileCheck --check-prefix=TREE %s\n"
        "; RUN: not llvm-structurize -split-input-file -p 'verify<flow>' %s 2>&1 \\\n"
        "; RUN:   | FileCheck %s -check-prefix=ERROR\n"
        f"{TWO_RETURNS}{UNUSUAL_SYNTAX}; -----\n{TWO_RETURNS}"
    )
    assert all("; IR-NEXT:" in part for part in text.split("; -----"))
    assert "; TREE:" in text and "not in Flow form" in text and "!{i32 " in text
    assert str(suite) not in text
    assert (result := lit(*options)).returncode == 0, result.stdout
    assert update(text) == text


def test_stale_checks_fail_until_refreshed(update, lit, suite):
    stale = update(RUN + TWO_RETURNS).replace("\n  ret i32 2", "\n  ret i32 3")
    (suite / "t.ll").write_text(stale)
    assert lit().returncode == 1
    assert update(stale) == update(RUN + TWO_RETURNS.replace("i32 2", "i32 3"))
    assert lit().returncode == 0


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_only_checks_are_added(update, line_ending):
    old = ("\ufeff" + RUN + "; CHECKED: by nobody\n" + TWO_RETURNS.rstrip()).replace(
        "\n", line_ending
    )
    new = update(old).removeprefix("\ufeff").splitlines(keepends=True)
    added = [line for line in new if line.startswith(("; NOTE:", "; CHECK:", "; CHECK-"))]
    assert added and all(line.endswith(line_ending) for line in added)
    assert "\ufeff" + "".join(line for line in new if line not in added) == old


def test_equal_output_shares_a_prefix(update, lit):
    text = update(
        "; RUN: llvm-structurize -S -p mergereturn %s | FileCheck %s --check-prefixes=ALL,ONE\n"
        "; RUN: llvm-structurize -S -p verify %s | FileCheck %s --check-prefixes=ALL,TWO\n"
        f"{TWO_RETURNS}define void @same() {{\n  ret void\n}}\n"
    )
    differing, same = text.split("\ndefine void @same")
    assert "; ONE-LABEL" in differing and "; TWO-LABEL" in differing and "; ALL" not in differing
    assert "; ALL-LABEL" in same and "; ONE" not in same and "; TWO" not in same
    assert lit().returncode == 0


def test_manual_checks_are_preserved_unless_forced(update):
    manual = RUN + "; CHECK: phi\n" + TWO_RETURNS
    assert update(manual) == manual
    mixed = update(RUN.replace("%s\n", "%s --check-prefix=NEW\n") + manual)
    assert "; CHECK: phi\n" in mixed and "; NEW-LABEL:" in mixed and "CHECK-LABEL" not in mixed
    assert update(manual, "--force") == update(RUN + TWO_RETURNS)


def test_checks_of_a_renamed_prefix_are_removed(update):
    renamed = update(RUN + TWO_RETURNS).replace("%s\n", "%s --check-prefix=NEW\n")
    assert "CHECK" not in update(renamed)


@pytest.mark.parametrize(
    ("runs", "expected_message"),
    [
        ("", "t.ll: error: the test has no RUN line"),
        ("; RUN: llvm-structurize \\\n", "t.ll:1:3: error: this RUN line ends in '\\'"),
        (RUN + RUN.replace("mergereturn", "nonesuch"), "t.ll:2:3: error: this RUN line failed"),
        (RUN.replace("mergereturn", "nonesuch"), "unknown pass 'nonesuch'"),
        ("; RUN: echo 'open\n", "t.ll:1:3: error: this RUN line failed"),
        (RUN.replace("-S ", ""), "bitcode to FileCheck; add -S"),
        (RUN.replace("-S", "-disable-output"), "printers and errors need 2>&1"),
        (RUN + RUN.replace("mergereturn", "verify"), "2:3: error: another RUN line uses CHECK"),
    ],
)
def test_error_does_not_modify_the_test(update, capsys, runs, expected_message):
    assert update(runs + TWO_RETURNS, status=1) == runs + TWO_RETURNS
    assert expected_message in capsys.readouterr().err


def test_command_continues_after_an_unreadable_file(tmp_path):
    (tmp_path / "a b.ll").write_text(RUN + TWO_RETURNS)
    command = Path(sysconfig.get_path("scripts"), "llvm-structurize-update-checks")
    process = subprocess.run([command, "no.ll", "a b.ll"], cwd=tmp_path, capture_output=True)
    assert (process.returncode, process.stdout) == (1, b"a b.ll: updated\n")
    assert b"no.ll: error: cannot read the file" in process.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a b.ll"]


LLVM_GENERATED = """\
; NOTE: Assertions have been autogenerated by utils/update_test_checks.py UTC_ARGS: --version 5
; RUN: llvm-structurize -S -p mergereturn %s | FileCheck %s
; RUN: cat %s | FileCheck %s --check-prefix=HAND
; HAND: ret i32 1
;
; About f.
;.
; CHECK: @stale = global
;.
""" + TWO_RETURNS.replace("entry:", "; CHECK-LABEL: @f(\n; CHECK-NEXT:  [[STALE:.*]]:\n;\nentry:")


def test_checks_from_llvm_script_are_regenerated(update, lit):
    manual = LLVM_GENERATED.splitlines(True)[1:6]
    updated = update(LLVM_GENERATED)
    assert updated == update("".join(manual) + TWO_RETURNS)
    assert "; CHECK-NEXT:" in updated and "HAND: ret i32 1" in updated
    assert lit().returncode == 0
