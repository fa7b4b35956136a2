"""Option parsing and error reporting for all commands.

These functions may exit or reconfigure the process, so library code must not call them.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from .. import __version__
from ..ir import StructurizeError, cfg

_BOOLEAN_VALUES = {"1": True, "true": True, "0": False, "false": False}


class CommandLineParser(argparse.ArgumentParser):
    """A parser for LLVM's option syntax, which raises `StructurizeError` instead of exiting.

    An option takes one dash or two. Its value follows a space or `=`, or the option itself in `-j4`
    and `-O3`. A flag also takes `=true` or `=false`.
    """

    def __init__(self, program: str, usage: str, description: str, epilog: str) -> None:
        super().__init__(
            prog=program,
            usage=usage,
            description=description,
            epilog=f"Options take one dash or two. {epilog}",
            formatter_class=partial(argparse.HelpFormatter, width=100),
            add_help=False,
            allow_abbrev=False,
        )
        self.options: dict[str, argparse.Action] = {}
        """The action of each option and alias, by its name with one dash."""
        self.add_argument(
            "inputs", nargs="*", metavar="FILE", help="text or bitcode; default: stdin"
        )
        self.add_option("help", "-h", action="help", help="show this help")
        self.add_option("version", action="version", version=_format_version(program))

    def error(self, message: str) -> NoReturn:
        raise StructurizeError(f"{message}; see --help")

    def add_option(self, name: str, *aliases: str, **settings: Any) -> None:
        """Add the option `-name`. `aliases` and `settings` are as for `add_argument`."""
        settings.setdefault("dest", name.replace("-", "_"))
        action = self.add_argument(f"-{name}", *aliases, **settings)
        self.options |= dict.fromkeys(action.option_strings, action)

    def parse_options(
        self, argv: Sequence[str] | None, on_unknown: Callable[[str], object]
    ) -> argparse.Namespace:
        """Parse `argv`, or else `sys.argv`. `on_unknown` receives each unknown option as given.

        Each option is normalized to `-name` or `-name=value` first, since argparse would read
        `-opaque-pointers` as `-o paque-pointers`, and reject the value in `-mattr -xnack`.
        """
        remaining = deque(sys.argv[1:] if argv is None else argv)
        normalized: list[str] = []
        inputs: list[str] = []
        while remaining and (argument := remaining.popleft()) != "--":
            name, separator, value = _split_option(argument)
            if argument == "-" or not argument.startswith("-"):
                inputs.append(argument)
            elif name not in self.options:
                on_unknown(argument)
            elif self.options[name].nargs == 0 and value.lower() in _BOOLEAN_VALUES:
                normalized += [name] * _BOOLEAN_VALUES[value.lower()]
            elif separator or self.options[name].nargs == 0:
                normalized.append(name + separator + value)
            elif remaining and _split_option(remaining[0])[0] not in (*self.options, "--"):
                normalized.append(f"{name}={remaining.popleft()}")
            else:
                self.error(f"argument {name}: expected one argument")
        options = self.parse_args(normalized)
        options.inputs = [*inputs, *remaining] or ["-"]
        return options


def _split_option(argument: str) -> tuple[str, str, str]:
    """Return the name of the option `argument` with one dash, then "=" or "", then its value."""
    return re.sub(r"^-[jO](?=\d)", r"\g<0>=", re.sub(r"^--(?=.)", "-", argument)).partition("=")


def run_as_command(program: str, run: Callable[[], int]) -> int:
    """Return the exit status of `run`. Report an error, exhausted memory or Ctrl-C as a message
    from `program`. Call `prepare_process` first."""
    try:
        try:
            return run()
        except StructurizeError as error:
            return report_error(program, error)
        except MemoryError:
            return report_error(program, StructurizeError("out of memory"))
    except OSError as error:
        # Most likely stderr is closed or full, so the flush at exit would fail too.
        with suppress(OSError):
            print(f"{program}: error: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    except KeyboardInterrupt:
        with suppress(OSError):
            print(f"{program}: interrupted", file=sys.stderr, flush=True)
        # A normal exit could block on a thread that waits for a busy worker.
        os._exit(130)


def report_error(
    program: str, error: StructurizeError, filename: str | None = None, severity: str = "error"
) -> int:
    """Print `error`, located in `filename` unless it has its own, and return the exit status 1."""
    error.filename = error.filename or filename
    print(f"{program}: {error.format_diagnostic(severity)}", file=sys.stderr)
    return 1


def _format_version(program: str) -> str:
    build = "interpreted" if cfg.__file__.endswith((".py", ".pyc")) else "compiled"
    return f"{program} {__version__} ({build})"
