"""Invalid input gives a located error from both the command and the API, and modifies no file."""

import os
import random
import signal

import llvmlite.binding as llvm
import pytest

from harness.drivers.tools import CASES
from llvm_structurize import StructurizeError, structurize
from llvm_structurize.ir import limits

VALID_TEXT = b"define i32 @f(i32 %x) {\n  %y = add i32 %x, 1\n  ret i32 %y\n}\n"
REPEAT_COUNT = 20_000


def build_chain(template, count):
    return "".join(template.replace("A", str(n)).replace("B", str(n + 1)) for n in range(count))


def build_bitcode():
    return llvm.parse_assembly(VALID_TEXT.decode(), llvm.create_context()).as_bitcode()


INVALID_INPUTS = {
    "truncated text": (VALID_TEXT[:38], "2:15: error: expected value token"),
    "unterminated string": (
        VALID_TEXT + b'@s = constant [1 x i8] c"',
        "5:25: error: end of file in string",
    ),
    "truncated bitcode": (build_bitcode()[:400], "error: invalid bitcode"),
    "corrupt bitcode": (build_bitcode()[:60] + b"\xff" * 900, "error: invalid bitcode"),
    "random bytes": (
        random.Random(0).randbytes(999),
        "error: the input is not UTF-8 text or bitcode",
    ),
    "NUL": (VALID_TEXT + b"\0", "5:1: error: a NUL byte"),
    "Latin-1": (VALID_TEXT + b"; caf\xe9", "5:6: error: the input is not UTF-8"),
    "UTF-16": (VALID_TEXT.decode().encode("utf-16"), "1:1: error: the input is not UTF-8"),
    "after wide characters": ("/* 制御 */ oops".encode(), "1:10: error: expected top-level"),
    "unverifiable": (
        VALID_TEXT + VALID_TEXT.replace(b"@f", b"@g").replace(b"%x, 1", b"%y, 1"),
        "6:3: error: invalid IR: Only PHI nodes",
    ),
    "invalid with debug info": (
        (CASES / "invalid-with-debug-info.ll.txt").read_bytes(),
        "4:3: error: invalid IR: Instruction does not dominate",
    ),
    "fails an assertion in LLVM": (
        b"%S = type { %T }\n\ndefine void @f() {\n  %x = extractvalue %S undef, 0\n  ret void\n}\n",
        "4:3: error: invalid IR: LLVM fails an internal check",
    ),
    "deep type": (
        b"@g = external global " + b"[1 x " * REPEAT_COUNT,
        "1:2522: error: brackets nest",
    ),
    "deep constant": (
        b"@g = global i8 " + b"add (i8 1, i8 " * REPEAT_COUNT,
        "error: brackets nest",
    ),
    "deep metadata": (b"!0 = " + b"!{" * REPEAT_COUNT, "1:1007: error: brackets nest"),
    "prefixes": (
        b"@g = global ptr " + b"no_cfi " * 10 * REPEAT_COUNT,
        "1:17: error: expected a function",
    ),
    "chain of types": (
        build_chain("%tB = type { %tA }\n", REPEAT_COUNT).encode(),
        "501:1: error: named types nest deeper than the limit of 500",
    ),
}


@pytest.mark.parametrize("name", INVALID_INPUTS)
def test_invalid_input_is_reported(command, name):
    data, message = INVALID_INPUTS[name]
    (command.directory / "in.ll").write_bytes(data)
    output, messages = command("in.ll", "-o", "in.ll", status=1)
    assert messages.startswith("llvm-structurize: in.ll:")
    assert message in messages
    assert len(messages) < 1000
    assert (output, command.read_files()) == (b"", {"in.ll": data})
    with pytest.raises(StructurizeError, match=message):
        structurize(data)


MAX_DEPTH = limits.MAX_NESTING
WITHIN_LIMITS = {
    "brackets": f"@g = external global {'[1 x ' * MAX_DEPTH}i8{']' * MAX_DEPTH}",
    "types": "%t0 = type opaque\n"
    + build_chain("%tB = type { %tA }\n", MAX_DEPTH)
    + "%u = type {}",
    "types, outermost first": build_chain("%A = type{%B}", REPEAT_COUNT)
    + f"%{REPEAT_COUNT} = type{{}} @g = global %0 undef",
    "types through pointers": "%t0 = type {}\n"
    + build_chain("%tB = type { %tA* }\n", REPEAT_COUNT),
    "metadata": "!n = !{!0}"
    + build_chain("!A=!{!B}", 5 * REPEAT_COUNT)
    + f"!{5 * REPEAT_COUNT} = !{{}}",
    "brackets in a comment": "; " + "[" * REPEAT_COUNT,
    "empty": "",
}


@pytest.mark.parametrize("name", WITHIN_LIMITS)
def test_deep_input_within_limits_is_accepted(command, name):
    assert command(input=WITHIN_LIMITS[name].encode())[0].startswith(b"BC")


def test_oversized_input_is_rejected(command, monkeypatch):
    with open(command.directory / "large.ll", "wb") as sparse:
        sparse.truncate(limits.MAX_SIZE + 1)
    assert "larger than the limit of 1 GiB" in command("large.ll", status=1)[1]
    monkeypatch.setattr(limits, "MAX_SIZE", 10)
    for data in (VALID_TEXT.decode(), build_bitcode()):
        with pytest.raises(StructurizeError, match="larger than the limit"):
            structurize(data)


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("absent.ll -o in.ll", "absent.ll: error: cannot read the file: No such file"),
        (". -o in.ll", ".: error: cannot read the file"),
        ("in.ll -o absent/out.ll", "absent/out.ll: error: cannot write the output: No such file"),
        ("in.ll -o .", ".: error: cannot write the output"),
        ("in.ll -output-dir in.ll", "error: cannot create directory 'in.ll'"),
        ("in.ll -o in.ll -p nonsense", "<passes>:1:1: error: unknown pass 'nonsense'"),
        ("in.ll -o in.ll -nonsense", "error: unknown option '-nonsense'"),
        ("in.ll -o in.ll -p verify<flow>", "error: in function @f: not in Flow form"),
    ],
)
def test_invalid_arguments_leave_files_unchanged(command, command_line, message):
    before = command.read_files()
    assert message in command(*command_line.split(), status=1)[1]
    assert command.read_files() == before


def test_partial_write_preserves_old_file(command):
    pytest.importorskip("resource")
    before = command.read_files()
    full_disk = "import resource as r, sys; sys.dont_write_bytecode = True\n"
    full_disk += "r.setrlimit(r.RLIMIT_FSIZE, (100, 100))"
    assert (
        "cannot write the output" in command("in.ll", "-o", "in.ll", prelude=full_disk, status=1)[1]
    )
    assert command.read_files() == before


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_closed_pipe_exits_with_error(command, stream):
    read_end, write_end = os.pipe()
    os.close(read_end)
    _, messages = command("in.ll", "-S", "-stats", status=1, **{stream: write_end})
    os.close(write_end)
    assert stream == "stderr" or messages.endswith("cannot write the output: Broken pipe\n")


@pytest.mark.parametrize("batch", [False, True])
def test_sigint_exits_with_130_and_leaves_files_unchanged(command, batch):
    os.mkfifo(command.directory / "slow.ll")
    before = command.read_files()
    output_arguments = ("in.ll", "-output-dir", "out", "-j2") if batch else ("-o", "in.ll")
    # A test run in the background inherits an ignored SIGINT.
    restore_sigint = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with command.start("slow.ll", *output_arguments, prelude=restore_sigint) as child:
        # Opening the pipe returns once the command is reading from it.
        with open(command.directory / "slow.ll", "wb"):
            child.send_signal(signal.SIGINT)
        messages = child.communicate()[1]
    assert (child.returncode, messages) == (130, b"llvm-structurize: interrupted\n")
    assert command.read_files() == before
