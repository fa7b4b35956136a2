"""Output paths, and the handling of existing output files."""

import os
import signal
import subprocess
import sys
import tempfile

import pytest

from harness.drivers.tools import ROOT
from llvm_structurize import structurize

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux file semantics")

NOBODY = 65534
# Root bypasses permissions. Import everything first, since only root may be able to read the
# checkout.
UNPRIVILEGED = f"""
import atexit, locale, os, shutil
import llvm_structurize.cli.opt
from llvm_structurize import structurize
structurize(open("in.ll").read())
if os.getuid() == 0:
    os.seteuid({NOBODY})
    atexit.register(os.seteuid, 0)
"""
FULL_DISK = """
import resource, sys
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""


@pytest.fixture
def expected(command):
    return structurize(command.text).encode()


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
@pytest.mark.parametrize(
    "open_temporary_file", [tempfile.TemporaryFile, tempfile.NamedTemporaryFile]
)
def test_stdout_path_appends_to_redirected_file(command, expected, path, open_temporary_file):
    with open_temporary_file(dir=command.directory, buffering=0) as stdout:
        stdout.write(b"earlier\n")
        command("-S", "in.ll", "-o", path, stdout=stdout)
        stdout.seek(0)
        assert stdout.read() == b"earlier\n" + expected
    assert list(command.read_files()) == ["in.ll"]


def test_descriptor_path_writes_to_open_file(command, expected):
    with tempfile.TemporaryFile(dir=command.directory) as file:
        command("-S", "in.ll", "-o", f"/dev/fd/{file.fileno()}", pass_fds=[file.fileno()])
        assert file.read() == expected
    assert list(command.read_files()) == ["in.ll"]


@pytest.mark.parametrize("old_data", [b"short", b"long" * 9999])
def test_hard_links_are_preserved(command, expected, old_data):
    (command.directory / "a").write_bytes(old_data)
    os.link(command.directory / "a", command.directory / "b")
    command("-S", "in.ll", "-o", "a")
    assert command.read_files() == {"in.ll": command.text.encode(), "a": expected, "b": expected}


@pytest.mark.parametrize("old_data", [b"short", b"long" * 9999])
def test_failed_in_place_write_is_rolled_back(command, old_data):
    (command.directory / "a").write_bytes(old_data)
    os.link(command.directory / "a", command.directory / "b")
    before = command.read_files()
    assert "cannot write" in command("-S", "in.ll", "-o", "a", prelude=FULL_DISK, status=1)[1]
    assert command.read_files() == before


def test_failed_write_creates_no_file(command):
    command("-S", "in.ll", "-o", "new", prelude=FULL_DISK, status=1)
    assert list(command.read_files()) == ["in.ll"]


def test_dangling_symlink_creates_its_target(command, expected):
    (command.directory / "link").symlink_to("new")
    command("-S", "in.ll", "-o", "link", prelude="import os; os.umask(0o027)")
    new = command.directory / "new"
    assert (new.read_bytes(), new.stat().st_mode & 0o777) == (expected, 0o640)


@pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="chown needs root")
def test_owner_is_preserved(command, expected):
    path = command.directory / "in.ll"
    os.chown(path, NOBODY, NOBODY)
    command("-S", "in.ll", "-o", "in.ll")
    assert (path.read_bytes(), path.stat().st_uid, path.stat().st_gid) == (expected, NOBODY, NOBODY)


def test_file_permissions_take_precedence_over_directory_permissions(command, expected):
    for name, mode in (("writable", 0o666), ("read-only", 0o444)):
        (command.directory / name).write_text("old")
        (command.directory / name).chmod(mode)
    command.directory.chmod(0o555)
    command("-S", "in.ll", "-o", "writable", prelude=UNPRIVILEGED)
    command.directory.chmod(0o777)
    _, messages = command("-S", "in.ll", "-o", "read-only", prelude=UNPRIVILEGED, status=1)
    assert "Permission denied" in messages
    assert command.read_files() == {
        "in.ll": command.text.encode(),
        "writable": expected,
        "read-only": b"old",
    }


def build_close_settings(*descriptors):
    return {"preexec_fn": lambda: [os.close(descriptor) for descriptor in descriptors]}


def test_with_stderr_closed_messages_are_dropped(command, expected):
    passes = "-passes=structurizecfg,print<regions>"
    assert command("-S", "in.ll", "-stats", passes, **build_close_settings(2))[0] == expected
    assert command("absent.ll", status=1, **build_close_settings(2))[0] == b""


def test_file_to_file_run_needs_no_standard_stream(command, expected):
    command("in.ll", "-o", "out.ll", "-time-passes", **build_close_settings(0, 1, 2))
    assert command.read_files()["out.ll"] == expected


def test_a_closed_stream_that_is_needed_is_an_error(command):
    assert "<stdin>: error: cannot read" in command("-S", status=1, **build_close_settings(0))[1]
    assert (
        "<stdout>: error: cannot write" in command("in.ll", status=1, **build_close_settings(1))[1]
    )


SIGTERM_WHILE_WRITING = """
import os, signal, sys
from llvm_structurize.cli import files, main

def write_in_two_parts(path, data):
    with open(path, "wb", buffering=0) as file:
        file.write(data[:2])
        os.kill(os.getpid(), signal.SIGTERM)
        file.write(data[2:])

files._write_in_place = write_in_two_parts
main(["-S", "-passes=", "-o", sys.argv[1]])
"""


def test_sigterm_waits_until_the_file_is_written(tmp_path):
    (tmp_path / "out").write_text("older")
    os.link(tmp_path / "out", tmp_path / "link")
    command = [sys.executable, "-c", SIGTERM_WHILE_WRITING, tmp_path / "out"]
    assert subprocess.run(command, cwd=ROOT, input=b"; newer").returncode == -signal.SIGTERM
    assert (tmp_path / "link").read_text() == "; newer"


def test_dot_cfg_writes_a_file_for_each_input_and_part(command):
    function = "define void @f() {{\n{}:\n  ret void\n}}\n".format
    (command.directory / "a.ll").write_text(function("first"))
    (command.directory / "b.ll").write_text(function("second") + "; -----\n" + function("third"))
    command("-passes=dot-cfg<prefix=p>", "-split-input-file", "-output-dir=out", "a.ll", "b.ll")
    written = command.read_files()
    assert b"first:" in written["p.a.f.dot"]
    assert b"second:" in written["p.b.1.f.dot"]
    assert b"third:" in written["p.b.2.f.dot"]
