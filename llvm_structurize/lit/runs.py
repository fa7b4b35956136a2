"""Runs a test's RUN lines in lit's shell, and records the arguments and input of each FileCheck."""

from __future__ import annotations

import os
import re
import shlex
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from ..ir import StructurizeError
from .commands import build_substitutions
from .config import get_import_environment
from .records import RECORD_COMMAND, Record, pop_records
from .server_pool import ServerPool

TEMP_DIRECTORY_PLACEHOLDER = "\0"
"""Replaces the directory of `%t` in recorded output, since that differs between runs."""

_RUN_LINE = re.compile(r"RUN:(.*)")
_PREFIX_OPTION = re.compile(r"\0--?check-prefix(?:es)?[=\0]([^\0]*)")
_NEGATED_FILECHECK = re.compile(r"(?<![^\s|&;(])not\s+FileCheck(?![^\s|&;)])")
_EXPECTED_TO_FAIL = "--expected-to-fail"
"""The argument that replaces `not` before FileCheck. No checks are generated for such a run."""


class FileCheckRun(NamedTuple):
    """One invocation of FileCheck with the test as its check file."""

    offset: int
    """The offset of its RUN line in the test."""
    prefixes: list[str]
    output: str


def parse_run_lines(text: str) -> dict[int, str]:
    """Return each RUN command of `text` by its offset, with continuation lines joined."""
    commands: dict[int, str] = {}
    start, continued = 0, ""
    for match in _RUN_LINE.finditer(text):
        start, line = start if continued else match.start(), match[1].strip()
        if line.endswith("\\"):
            continued += line[:-1] + " "
        else:
            commands[start], continued = continued + line, ""
    if continued:
        raise StructurizeError("this RUN line ends in '\\', and none follows", text, start)
    if not commands:
        raise StructurizeError("the test has no RUN line")
    return commands


def record_runs(test: Path, text: str, server_pool: ServerPool) -> list[FileCheckRun]:
    """Run `test` in a temporary directory, and return its FileCheck invocations in order.

    `test` is an absolute path, and `text` is its contents. Our commands run in `server_pool`.
    """
    try:
        from lit.TestRunner import ShellEnvironment
    except ImportError:
        raise StructurizeError("lit is not installed; install llvm-structurize[lit]") from None

    environment = {**os.environ, **get_import_environment()}
    runs = []
    with tempfile.TemporaryDirectory() as name, server_pool.intercept_commands(environment):
        record_directory, work_directory = Path(name, "records"), Path(name, "work")
        record_directory.mkdir()
        work_directory.mkdir()
        shell = ShellEnvironment(str(work_directory), environment)
        for offset, line in parse_run_lines(text).items():
            command = _apply_substitutions(line, test, record_directory, work_directory)
            if failure := _execute_command(command, shell):
                raise StructurizeError(f"this RUN line failed{failure}", text, offset)
            runs += [
                FileCheckRun(
                    offset,
                    _get_prefixes(record),
                    _decode_output(record.input_data, text, offset).replace(
                        str(work_directory), TEMP_DIRECTORY_PLACEHOLDER
                    ),
                )
                for record in pop_records(record_directory)
                if str(test) in record.arguments and _EXPECTED_TO_FAIL not in record.arguments
            ]
    return sorted(runs)


def _apply_substitutions(
    line: str, test: Path, record_directory: Path, work_directory: Path
) -> str:
    """Return the RUN `line` of `test` as a command whose FileCheck writes to `record_directory`."""
    paths = {
        "s": test,
        "S": test.parent,
        "p": test.parent,
        "t": work_directory / f"{test.name}.tmp",
    }
    substitutions = {key: shlex.quote(str(path)) for key, path in paths.items()} | {"%": "%"}
    line = re.sub("%([sSpt%])", lambda match: substitutions[match[1]], line)
    line = _NEGATED_FILECHECK.sub(f"FileCheck {_EXPECTED_TO_FAIL}", line)
    recorder = [RECORD_COMMAND, str(record_directory)]
    for pattern, replacement in build_substitutions(recorder, substitutions["s"]):
        line = re.sub(pattern, replacement.replace("\\", "\\\\"), line)
    return line


def _execute_command(command: str, shell: Any) -> str | None:
    """Run `command` in lit's `shell` environment. Describe its failure, or else return None."""
    from lit.ShUtil import ShParser
    from lit.TestRunner import executeShCmd

    if not command:
        return None
    try:
        parsed_command = ShParser(command, os.name == "nt", True).parse()
    except (ValueError, AttributeError):  # lit's lexer raises the second for an open quote.
        return ": lit's shell cannot parse it"
    results: list[Any] = []
    try:
        status, _ = executeShCmd(parsed_command, shell, results)
    except OSError as error:  # A redirection failed.
        return f": {error}"
    stderr = "".join(result.stderr for result in results)
    return f" with status {int(status)}\n{stderr}".rstrip() if status else None


def _get_prefixes(record: Record) -> list[str]:
    arguments = "".join(f"\0{argument}" for argument in record.arguments)
    return (",".join(_PREFIX_OPTION.findall(arguments)) or "CHECK").split(",")


def _decode_output(output: bytes, text: str, offset: int) -> str:
    if b"\0" in output:
        raise StructurizeError("this RUN line pipes bitcode to FileCheck; add -S", text, offset)
    if not output.strip():
        message = "FileCheck's input is empty in this RUN line; printers and errors need 2>&1"
        raise StructurizeError(message, text, offset)
    return output.decode(errors="surrogateescape")
