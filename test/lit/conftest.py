"""A downstream project's lit suite, in a temporary directory."""

import os
import subprocess
import sys

import pytest

CONFIG = """\
from llvm_structurize.lit import configure

config.name = "project"
configure(config, filecheck=lit_config.params.get("filecheck"))
"""


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "lit.cfg.py").write_text(CONFIG)
    return tmp_path


@pytest.fixture
def lit(suite):
    """A function that runs lit on `suite`, as from a virtual environment that is not activated."""

    def run_lit(*arguments):
        command = [sys.executable, "-c", "from lit.main import main; main()", "-v", "-j1"]
        return subprocess.run(
            [*command, *arguments, suite],
            env={**os.environ, "PATH": os.defpath},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return run_lit
