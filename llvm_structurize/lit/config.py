"""Sets up a lit suite's test format and substitutions."""

from __future__ import annotations

import os
from typing import Any

from .commands import build_module_command, build_substitutions


def configure(config: Any, *, filecheck: str | None = None) -> None:
    """Set up lit's `config` to run `.ll` tests in its own shell, which has `not` built in.

    The commands run in the Python that runs lit, so none has to be on PATH. `filecheck` names
    another program to use as FileCheck, such as "FileCheck-22"; the default is PyPI's `filecheck`.
    """
    from .shell_format import ProcessReusingShTest

    config.test_format = ProcessReusingShTest()
    config.suffixes = {*config.suffixes, ".ll"}
    config.environment |= get_import_environment()
    config.substitutions += build_substitutions(
        [filecheck] if filecheck else build_module_command("filecheck"), '"%s"'
    )


def get_import_environment() -> dict[str, str]:
    """Return the variables with which a command in any directory imports as this process does."""
    if "PYTHONPATH" not in os.environ:
        return {}
    paths = os.environ["PYTHONPATH"].split(os.pathsep)
    return {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, paths))}
