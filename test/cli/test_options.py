"""The observable effect of each option of `llvm-structurize`."""

import os
import re
from contextlib import suppress

import pytest

from harness.drivers.tools import IS_COMPILED
from harness.generators import shapes
from harness.oracles.invariants import FORMS
from harness.oracles.jit import assert_same_behavior
from llvm_structurize import __version__, parse_module, structurize
from llvm_structurize.pipeline.registry import BUILT_IN

INVALID = "define void @f() {\n  br label %nowhere\n}\n"
INDIRECT = "define void @jumps(ptr %p) {\n  indirectbr ptr %p, [label %a]\na:\n  ret void\n}\n"
NO_PROGRESS_DELAY = "import llvm_structurize.cli.observers as o; o._PROGRESS_DELAY = -1"
# Makes `mergereturn` leave a use of a value that does not exist.
BROKEN_PASS = """
from llvm_structurize.pipeline.registry import PASSES
add_invalid_use = lambda function: function.blocks[0].append("call void %nowhere()")
PASSES["mergereturn"] = PASSES["raise-switch"]._replace(name="mergereturn", run=add_invalid_use)
"""


def run_on_terminal(command, stream, *arguments, **settings):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    fcntl = pytest.importorskip("fcntl")
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, bytes([24, 0, 80, 0, 0, 0, 0, 0]))
    displayed = b""
    with (
        command.start(*arguments, **{stream: terminal}, **settings),
        open(controller, "rb", 0) as screen,
    ):
        os.close(terminal)
        with suppress(OSError):  # Linux raises EIO when the other end has closed.
            while chunk := screen.read(4096):
                displayed += chunk
    return displayed.decode()


def test_text_is_read_from_file_or_stdin(command):
    expected = (structurize(command.text).encode(), "")
    assert command("-S", "in.ll") == expected
    assert command("-S", input=command.text.encode()) == expected


def test_bitcode_is_read_and_written(command):
    bitcode, _ = command("in.ll", "-passes=")
    assert bitcode.startswith(b"BC")
    (command.directory / "in.bc").write_bytes(bitcode)
    command("in.bc", "-o", "out.bc")
    structurize(command.read_files()["out.bc"], "verify<flow>")
    assert b"\nFlow:" in command("-S", input=bitcode)[0]


def test_terminal_output_is_text(command):
    assert "\nFlow:" in run_on_terminal(command, "stdout", "in.ll")


def test_rewriting_input_preserves_mode_and_symlink(command):
    source, link = command.directory / "in.ll", command.directory / "link.ll"
    source.chmod(0o640)
    link.symlink_to("in.ll")
    command("link.ll", "-o", "link.ll")
    assert source.read_text() == structurize(command.text)
    assert (link.is_symlink(), source.stat().st_mode & 0o777) == (True, 0o640)


def test_disable_output_and_printers(command):
    output, messages = command(
        "in.ll", "-disable-output", "-o", "out.ll", "-p", "scopenested,print<scopenest>"
    )
    assert (output, list(command.read_files())) == (b"", ["in.ll"])
    assert messages.startswith("ScopeNestInfo:")


def test_verification_options(command):
    arguments = ("in.ll", "-S", "-mergereturn")
    assert (
        "the pipeline produced invalid IR" in command(*arguments, prelude=BROKEN_PASS, status=1)[1]
    )
    assert (
        "'mergereturn' produced"
        in command(*arguments, "-verify-each", prelude=BROKEN_PASS, status=1)[1]
    )
    assert b"%nowhere" in command(*arguments, "-disable-verify", prelude=BROKEN_PASS)[0]
    command("-S", "-disable-verify", input=INVALID.encode(), status=1)


def test_dumps_statistics_and_times(command):
    flags = ("-print-after-all", "-stats", "-time-passes", "-lower-switch", "-structurizecfg")
    output, messages = command("in.ll", "-S", *flags)
    assert output.decode() == structurize(command.text)
    dumped = re.findall(r"IR Dump After ([-\w]+) on f", messages)
    assert dumped == ["lower-switch", "structurizecfg"]
    before, after = (len(parse_module(t).functions[0].blocks) for t in (command.text, output))
    assert f" {after - before} structurizecfg - blocks added" in messages
    assert " 0 lower-switch - functions changed" in messages
    assert re.search(r"\d s  structurizecfg\n(.*\d s    \S.*\n)+.*\n.*\d s  Total\n", messages)


@pytest.mark.parametrize("passes", FORMS.values())
def test_each_normalization_dump_preserves_behavior(command, passes):
    text = shapes.generate("irreducible", 30, 1)
    output, messages = command("-S", "-print-after-all", "-p", passes, input=text.encode())
    assert output.decode() == structurize(text, passes)
    dumps = re.findall(r"(?s)After \S+/(\S+) on f \*\*\*\n(.*?\n})\n", messages)
    assert "add-cycle-hubs" in dict(dumps)
    for _, dump in dumps:
        assert_same_behavior(text, text.replace(parse_module(text).function("f").source, dump))


def test_version_help_and_passes(command):
    build = "compiled" if IS_COMPILED else "interpreted"
    assert command("--version")[0].decode() == f"llvm-structurize {__version__} ({build})\n"
    disable_subprocesses = "import subprocess; subprocess.Popen = None"
    assert b"-split-input-file" in command("-h", prelude=disable_subprocesses)[0]
    listing = command("-print-passes")[0].decode()
    assert set(re.findall(r"(?m)^(\S+) +\S", listing)) >= BUILT_IN
    assert "clone-budget=" in listing


def test_skip_unsupported(command):
    text = (INDIRECT + command.text).encode()
    output, messages = command("-S", "-p", "structurizecfg<skip-unsupported>", input=text)
    assert output.decode() == INDIRECT + structurize(command.text)
    assert messages.startswith("llvm-structurize: <stdin>:2:3: warning: in function @jumps")


def test_split_input_file(command):
    parts = [command.text, "; -----\n", command.text, "// -----\r\n", command.text]
    output, _ = command("-split-input-file", input="".join(parts).encode())
    assert output.decode() == "".join(structurize(p) if "define" in p else p for p in parts)


def test_each_part_reports_at_its_line_in_the_file(command):
    text = "; -----\n".join([INVALID, INDIRECT, INVALID]).encode()
    flags = ("-split-input-file", "-p", "structurizecfg<skip-unsupported>")
    output, messages = command(*flags, input=text, status=1)
    locations = re.findall(r"<stdin>:(\d+):\d+: (\w+)", messages)
    assert (output, locations) == (b"", [("2", "error"), ("6", "warning"), ("12", "error")])


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_batch_continues_after_failed_files(command, jobs):
    for name, text in {"bad.ll": INVALID, "other.txt": command.text}.items():
        (command.directory / name).write_text(text)
    inputs = ("bad.ll", "in.ll", "absent.ll", "other.txt")
    _, messages = command("-S", "-j", jobs, "-output-dir", "a/b", *inputs, status=1)
    assert re.findall(r"llvm-structurize: ([\w.]+)", messages) == ["bad.ll", "absent.ll"]
    written = {path.name: path.read_text() for path in (command.directory / "a/b").iterdir()}
    assert written == dict.fromkeys(("in.ll", "other.ll"), structurize(command.text))


def test_conflicting_output_paths_are_rejected(command):
    _, messages = command("-output-dir", "out", "in.ll", "sub/in.bc", status=1)
    assert "have the same output path 'out/in.bc'" in messages


@pytest.mark.parametrize("output_arguments", [("-o", "out.ll"), ("-output-dir", "out")])
def test_progress_shows_on_a_terminal_only(command, output_arguments):
    displayed = run_on_terminal(
        command, "stderr", "in.ll", *output_arguments, prelude=NO_PROGRESS_DELAY
    )
    assert re.search(r"%\|.*\r +\r$", displayed), "the bar is drawn, then cleared"
    assert command("in.ll", *output_arguments, prelude=NO_PROGRESS_DELAY) == (b"", "")


def test_progress_bar_is_cleared_before_warning(command):
    (command.directory / "in.ll").write_text(INDIRECT)
    flags = ("-disable-output", "-p", "structurizecfg<skip-unsupported>")
    displayed = run_on_terminal(command, "stderr", "in.ll", *flags, prelude=NO_PROGRESS_DELAY)
    assert re.search(r"%\|.*\r +\rllvm-structurize: in.ll:2:3: warning", displayed)
