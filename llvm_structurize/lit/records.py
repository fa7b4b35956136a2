"""The files in which the CHECK updater collects the arguments and the input of each FileCheck."""

from __future__ import annotations

import marshal
import os
from pathlib import Path
from typing import NamedTuple

RECORD_COMMAND = ":record"
"""The FileCheck program for which `feed` writes a record. Its first argument is the directory."""


class Record(NamedTuple):
    arguments: list[str]
    input_data: bytes


def write_record(directory: Path, arguments: list[str], input_data: bytes) -> None:
    (directory / os.urandom(8).hex()).write_bytes(marshal.dumps((arguments, input_data)))


def pop_records(directory: Path) -> list[Record]:
    """Remove and return the records in `directory`."""
    records = []
    for path in list(directory.iterdir()):
        records.append(Record(*marshal.loads(path.read_bytes())))
        path.unlink()
    return records
