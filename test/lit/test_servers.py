"""A RUN line behaves the same in a command server as in a process of its own."""

import os
import re
import shlex
import sys
from contextlib import closing
from subprocess import PIPE

import pytest
from lit import TestRunner

from llvm_structurize.lit.commands import FEED_MODULE, build_module_command
from llvm_structurize.lit.server_pool import ServerPool

FUNCTION = """\
define i32 @f(i1 %c) {
entry:
  br i1 %c, label %a, label %b
a:
  ret i32 1
b:
  ret i32 2
}
"""
PASSING = {
    "pipes": [
        "llvm-structurize %s | llvm-structurize -S -p verify | tr a-z A-Z",
        "llvm-structurize -S < %s | llvm-structurize-tv %s -",
    ],
    "redirections": [
        "llvm-structurize -S %s > %t 2> %t.err && llvm-structurize -S -stats %s >> %t 2>&1",
        "llvm-structurize -S -stats %s &> %t.both && llvm-structurize -S %s -o /dev/stdout",
        "grep -c '' %t %t.both",
    ],
    "negation": [
        "not llvm-structurize -nonesuch 2>&1 | grep unknown",
        "! llvm-structurize missing.ll || false",
        "not not llvm-structurize -disable-output",
    ],
    "directory": [
        "rm -rf %t && mkdir -p %t/inner && cd %t && llvm-structurize %s -o inner/out.ll",
        "cd inner && llvm-structurize -p dot-cfg -disable-output out.ll && ls -A",
        "cd .. && not llvm-structurize out.ll",
    ],
    "umask": [
        "rm -f %t.* && umask 077 && llvm-structurize %s -o %t.private",
        "umask 022 && llvm-structurize %s -o %t.public && stat -c %%a %t.private %t.public",
    ],
    "environment": [
        "env LLVM_STRUCTURIZE_PYTHON=/nonexistent not llvm-structurize %s",
        "env PYTHONIOENCODING=ascii not llvm-structurize é.ll",
        "export NAME=value && echo | %S/print-environment/FileCheck",
        "llvm-structurize -disable-output %s",
    ],
    "information": [
        "llvm-structurize --version && llvm-structurize-tv --help && FileCheck --version",
        "llvm-structurize -print-passes | grep -c structurizecfg",
    ],
    "more-than-a-pipe-holds": [
        "seq 40000 | sed 's/^/; /' | llvm-structurize -S | llvm-structurize -S | tail -n 1"
    ],
    "llc": ["llvm-structurize-llc -mcpu=gfx90a < %s | grep s_setpc"] * 2,
    "llc-option-with-state": [
        "llvm-structurize-llc -mcpu=gfx90a -opt-bisect-limit=1 -filetype=null < %s 2>&1 | sed 1q"
    ]
    * 2,
    "plugin": [
        "llvm-structurize -load-pass-plugin=%S/plugin.py -p count -disable-output < %s",
        "llvm-structurize -load-pass-plugin=%S/plugin.py -p count -disable-output < %s",
        "not llvm-structurize -p count %s",
    ],
    "installed-plugin": [
        "llvm-structurize -p installed -disable-output < %s",
        "llvm-structurize -p installed -disable-output < %s",
        "llvm-structurize-llc -mcpu=gfx90a -passes=installed,structurizecfg < %s | grep s_setpc",
    ],
}
FAILING = {
    "mismatch": ["llvm-structurize -S %s | FileCheck %s", "CHECK: entry", "CHECK-NEXT: absent"],
    "invalid-input": ["echo 'define é' | llvm-structurize -S > %t"],
    "filecheck-option": ["llvm-structurize -S %s | FileCheck --nonesuch %s"],
    "removed-directory": ["mkdir -p %t && cd %t && rmdir %t && llvm-structurize %s"],
    "missing-program": ["llvm-structurize -S %s | no-such-program"],
    "crash": ["llvm-structurize -S %s | %S/crash-parent/FileCheck"],
    "crash-of-plugin": ["not llvm-structurize -load-pass-plugin=%S/abort.py %s"],
}
TIMEOUT = ["llvm-structurize -S %s | FileCheck %s", "rm -f %t; mkfifo %t; llvm-structurize %t"]
PLUGIN = """\
import builtins, sys
from llvm_structurize import register_pass

def count(function):
    builtins.call_count = getattr(builtins, "call_count", 0) + 1
    print(builtins.call_count, sys.argv[1:], file=sys.stderr)
    return False

register_pass("count")(count)
"""
SUPPORT_FILES = {
    "plugin.py": PLUGIN,
    "abort.py": "import os\nos.abort()\n",
    "plugin-1.dist-info/METADATA": "Name: plugin\nVersion: 1\n",
    "plugin-1.dist-info/entry_points.txt": "[llvm_structurize.passes]\ninstalled = plugin:count\n",
    "print-environment/FileCheck": '#!/bin/sh\necho "$NAME $LIT_CURRENT_TESTCASE $PWD"\n',
    "crash-parent/FileCheck": "#!/bin/sh\nkill -KILL $PPID\n",
}


def write_test(suite, name, lines):
    header = "".join(f"; {'' if line.startswith('CHECK') else 'RUN: '}{line}\n" for line in lines)
    (suite / f"{name}.ll").write_text(header + FUNCTION)


def get_results(output):
    return {name: result for result, name in re.findall(r"(?m)^(\w+): project :: (.*)\.ll", output)}


def run_in_both_modes(lit, *arguments):
    """Return lit's output, after asserting that it does not depend on `reuse_processes`."""
    outputs = [
        lit("-a", "--order=lexical", f"-Dreuse_processes={mode}", *arguments).stdout
        for mode in (0, 1)
    ]
    expected, actual = (re.sub("Testing Time: .*", "", output) for output in outputs)
    assert actual.splitlines() == expected.splitlines()
    return actual


def test_results_and_output_are_those_of_real_commands(suite, lit):
    for name, text in SUPPORT_FILES.items():
        (suite / name).parent.mkdir(exist_ok=True)
        (suite / name).write_text(text)
        (suite / name).chmod(0o755)
    for name, lines in (PASSING | FAILING).items():
        write_test(suite, name, lines)
    output = run_in_both_modes(lit)
    expected = dict.fromkeys(PASSING, "PASS") | dict.fromkeys(FAILING, "FAIL")
    assert get_results(output) == expected, output
    assert "value project :: environment.ll" in output
    assert "# | 600\n# | 644\n" in output
    assert "exit status: -9" in output


def test_timeout_fails_only_its_own_test(suite, lit):
    write_test(suite, "a", [*TIMEOUT, "CHECK: define"])
    write_test(suite, "b", [TIMEOUT[0], "CHECK: define"])
    output = run_in_both_modes(lit, "--timeout=5")
    assert get_results(output) == {"a": "TIMEOUT", "b": "PASS"}, output


@pytest.mark.parametrize(
    ("arguments", "expected_count"), [([], 2), (["-Dreuse_processes=0"], 6)], ids=["on", "off"]
)
def test_number_of_python_processes(suite, lit, arguments, expected_count):
    (suite / "site").mkdir()
    (suite / "site" / "sitecustomize.py").write_text(
        f"open({str(suite / 'log')!r}, 'a').write('.')"
    )
    with (suite / "lit.cfg.py").open("a") as config:
        config.write(
            f"paths = [{str(suite / 'site')!r}, config.environment.get('PYTHONPATH', '')]\n"
            "config.environment['PYTHONPATH'] = ':'.join(paths)\n"
        )
    for name in "abc":
        write_test(suite, name, [TIMEOUT[0], "CHECK: define"])
    assert (result := lit(*arguments)).returncode == 0, result.stdout
    assert len((suite / "log").read_text()) == expected_count


def test_other_python_command_is_not_intercepted(suite, lit):
    command = f"echo '[1]' | {shlex.quote(sys.executable)} -m json.tool --compact | FileCheck %s"
    write_test(suite, "t", [command, "CHECK: [1]"])
    assert (result := lit()).returncode == 0, result.stdout


def test_invalid_parameter_is_reported(suite, lit):
    write_test(suite, "t", [TIMEOUT[0]])
    result = lit("-Dreuse_processes=maybe")
    assert result.returncode == 1 and "expected 0 or 1" in result.stdout


def test_failed_flush_is_reported_as_by_a_real_command():
    def run_with_full_stdout():
        command = [*build_module_command(FEED_MODULE), __file__, *build_module_command("filecheck")]
        with open(os.devnull) as stdin, open("/dev/full", "w") as stdout:
            options = {"stdin": stdin, "stdout": stdout, "stderr": PIPE, "universal_newlines": True}
            process = TestRunner.subprocess.Popen(command, cwd=".", env=os.environ, **options)
        return process.communicate(), process.wait()

    with closing(ServerPool()) as pool, pool.intercept_commands(os.environ):
        actual = run_with_full_stdout()
    assert actual == run_with_full_stdout() and actual[1] != 0
