"""The `llvm-structurize-update-checks` command: writes a test's CHECK lines from its RUN lines.

A note in the test lists the prefixes that the command wrote. It replaces those, and fills in any
that has no lines yet. The lines of any other prefix were written by hand, and stay.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..cli import files
from ..ir import StructurizeError
from .checks import Check, checks_for
from .runs import Run, record

PROGRAM = "llvm-structurize-update-checks"
_NOTE = f"; NOTE: {PROGRAM} writes the lines of "
_DIRECTIVE = re.compile(
    r"\s*;+\s*([\w-]+?)(?:-(?:NEXT|SAME|EMPTY|NOT|DAG|LABEL|COUNT-\d+))?(?:\{LITERAL\})?:"
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog=PROGRAM, description="Run each test's RUN lines, and write its CHECK lines."
    )
    parser.add_argument("tests", nargs="+", metavar="FILE.ll")
    parser.add_argument("--force", action="store_true", help="replace hand-written checks too")
    options = parser.parse_args(argv)
    status = 0
    for name in options.tests:
        try:
            print(f"{name}: {update(Path(name).absolute(), force=options.force)}")
        except StructurizeError as error:
            error.filename = name
            print(f"{PROGRAM}: {error}", file=sys.stderr)
            status = 1
    return status


def update(test: Path, *, force: bool = False) -> str:
    """Rewrite one test in one step, and say what became of it."""
    old = files.read(str(test)).decode(errors="surrogateescape")
    text = old.removeprefix("\ufeff")
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    runs = record(test, text)
    noted = {p for ln in lines if ln.startswith(_NOTE) for p in ln.removeprefix(_NOTE).split()}
    by_hand = set() if force else set(map(_prefix, lines)) - noted
    runs = [run._replace(prefixes=[p for p in run.prefixes if p not in by_hand]) for run in runs]
    runs = [run for run in runs if run.prefixes]
    if not (runs or noted):
        return "no generated checks; --force replaces hand-written ones"
    ours = noted.union(*(run.prefixes for run in runs))
    kept = [line for line in lines if _prefix(line) not in ours and not line.startswith(_NOTE)]
    new = old.removesuffix(text) + _rewrite(kept, runs, test, text)
    if new == old:
        return "up to date"
    files.write(str(test), new.encode(errors="surrogateescape"))
    return "updated"


def _prefix(line: str) -> str | None:
    match = _DIRECTIVE.match(line)
    return match[1] if match else None


def _rewrite(lines: list[str], runs: list[Run], test: Path, text: str) -> str:
    end = "\r\n" if lines[0].endswith("\r\n") else "\n"
    outputs = [checks_for(run.output, lines, test) for run in runs]
    inserted: dict[int, list[str]] = {}
    used: set[str] = set()
    for place in sorted({place for output in outputs for place in output}):
        for prefix, checks in _share(runs, [output.get(place, []) for output in outputs], text):
            inserted.setdefault(place, []).extend(_directive(prefix, check) for check in checks)
            used.add(prefix)
    if used:
        inserted[0] = [_NOTE + " ".join(sorted(used))]
    if len(lines) in inserted and not lines[-1].endswith("\n"):
        lines = [*lines[:-1], lines[-1] + end]
    return "".join(
        "".join(row + end for row in inserted.get(n, ())) + line
        for n, line in enumerate([*lines, ""])
    )


def _share(
    runs: list[Run], wanted: list[list[Check]], text: str
) -> Iterator[tuple[str, list[Check]]]:
    """Give each run its checks under just one prefix: the most widely shared one that fits."""
    users: dict[str, set[int]] = {}
    for n, run in enumerate(runs):
        for prefix in run.prefixes:
            users.setdefault(prefix, set()).add(n)
    waiting = {n for n, checks in enumerate(wanted) if checks}
    for prefix, group in sorted(users.items(), key=lambda item: -len(item[1])):
        if group <= waiting and all(wanted[n] == wanted[min(group)] for n in group):
            waiting -= group
            yield prefix, wanted[min(group)]
    if waiting:
        run = runs[max(waiting)]
        message = f"another RUN line gives {', '.join(run.prefixes)} other output"
        raise StructurizeError(f"{message}; give this one a prefix of its own", text, run.offset)


def _directive(prefix: str, check: Check) -> str:
    return f"; {f'{prefix}{check.suffix}:':{len(prefix) + len('-LABEL:')}} {check.pattern}"
