"""The substitutions that `configure` defines for a lit suite."""

import re

from harness.drivers.tools import require_tool

FUNCTION = "define i32 @f(i32 %a) {\n  ret i32 %a\n}\n"
RUN = "; RUN: llvm-structurize -S %s | FileCheck %s\n"
FROM_FILE = "; RUN: llvm-structurize -S %s -o %t\n; RUN: FileCheck %s --input-file=%t\n"
PASSING = {
    "match": RUN + "; CHECK: ret i32 %a\n",
    "check-not-ignores-comments": RUN + "; No switch here.\n; CHECK: define\n; CHECK-NOT: switch\n",
    "not": "; RUN: not llvm-structurize -p nonesuch %s 2>&1 | FileCheck %s\n; CHECK: unknown\n",
    "tv": "; RUN: llvm-structurize -S %s | llvm-structurize-tv %s -\n",
    "input-file": FROM_FILE + "; CHECK: ret i32 %a\n",
    "command-name-as-substring": "; RUN: echo x/FileCheck llvm-structurize: | FileCheck %s\n"
    "; CHECK: x/FileCheck llvm-structurize:\n",
}
FAILING = {
    "matches-only-itself": RUN + "; CHECK: ret i32 7\n",
    "input-file-matches-only-itself": FROM_FILE + "; CHECK: ret i32 7\n",
    "not-on-success": "; RUN: not llvm-structurize -disable-output %s\n",
}


def test_lit_reports_the_expected_results(suite, lit):
    for name, header in (PASSING | FAILING).items():
        (suite / f"{name}.ll").write_text(header + FUNCTION)
    output = lit().stdout
    results = {
        name: result for result, name in re.findall(r"(?m)^(\w+): project :: (.*)\.ll", output)
    }
    assert results == dict.fromkeys(PASSING, "PASS") | dict.fromkeys(FAILING, "FAIL"), output


def test_check_lines_are_filtered_for_another_filecheck(suite, lit):
    run = RUN.replace("FileCheck", require_tool("FileCheck-22"))
    (suite / "match.ll").write_text(f"{run}; CHECK: define\n; CHECK-NOT: switch\n{FUNCTION}")
    (suite / "mismatch.ll").write_text(f"{run}; CHECK: ret i32 7\n{FUNCTION}")
    results = re.findall(r"(?m)^(\w+): project :: (.*)\.ll", lit().stdout)
    assert sorted(results) == [("FAIL", "mismatch"), ("PASS", "match")]


def test_missing_filecheck_is_reported(suite, lit):
    (suite / "t.ll").write_text(PASSING["match"] + FUNCTION)
    result = lit("-Dfilecheck=no-such-FileCheck")
    assert result.returncode == 1
    assert "FileCheck: error: no-such-FileCheck: No such file" in result.stdout
