"""A fixture that runs the command in a child process, in a temporary directory with `in.ll`."""

import os
import subprocess
import sys

import pytest

from harness.drivers.tools import CASES, ROOT


class Command:
    def __init__(self, directory):
        self.directory = directory
        self.text = (CASES / "nested-loops-share-exit.ll").read_text()
        (directory / "in.ll").write_text(self.text)

    def start(self, *arguments, prelude="", **streams):
        """Start the command with `arguments`, after running the Python code `prelude`."""
        program = f"{prelude}\nfrom llvm_structurize.cli import main\nraise SystemExit(main())"
        entry_arguments = ("-c", program) if prelude else ("-m", "llvm_structurize")
        return subprocess.Popen(
            [sys.executable, *entry_arguments, *arguments],
            cwd=self.directory,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams,
        )

    def __call__(self, *arguments, input=b"", status=0, **settings):
        """Run the command, assert its exit `status`, and return stdout as bytes and stderr as
        text."""
        with self.start(*arguments, **settings) as child:
            output, messages = child.communicate(input)
        messages = (messages or b"").decode()
        assert child.returncode == status, messages
        assert "Traceback" not in messages
        return output, messages

    def read_files(self):
        return {path.name: path.read_bytes() for path in self.directory.iterdir() if path.is_file()}


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)
