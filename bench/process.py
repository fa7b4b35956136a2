"""Measures a whole command's wall time, CPU time and peak memory."""

import os
import re
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Timer
from time import perf_counter, sleep
from typing import NamedTuple

_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Measurement(NamedTuple):
    seconds: float
    status: int
    cpu: float
    """The CPU seconds of the command and of all the processes that it waited for."""


def get_installed_command(name):
    """Return the path of the package's command `name` that is installed for this Python."""
    return Path(sys.executable).with_name(name)


def measure_command(command, timeout=3600, cores=None):
    """Run `command` once on `cores` cores, or on all. It is killed after `timeout` seconds."""
    allowed = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, allowed[:cores])  # The command inherits it.
    try:
        started, cpu = perf_counter(), _get_children_cpu_time()
        with subprocess.Popen(command, **_QUIET) as child:
            # `wait` with a timeout polls, which would round short times up.
            (timer := Timer(timeout, child.kill)).start()
            status = child.wait()
            seconds = perf_counter() - started
            timer.cancel()
    finally:
        os.sched_setaffinity(0, allowed)
    return Measurement(seconds, status, _get_children_cpu_time() - cpu)


def _get_children_cpu_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_fastest(commands, rounds, cores=None):
    """Return the fastest of `rounds` runs of each of `commands`.

    The runs are interleaved, to spread noise evenly.
    """
    runs = [[measure_command(command, cores=cores) for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*runs, strict=True)]


def measure_fastest_sequences(sequences, rounds):
    """Return the fastest of `rounds` interleaved runs of each of `sequences`, a list of commands.

    Raises `CalledProcessError` if a command fails.
    """

    def measure_sequence(commands):
        runs = [measure_command(command) for command in commands]
        for command, run in zip(commands, runs, strict=True):
            if run.status:
                raise subprocess.CalledProcessError(run.status, command)
        return Measurement(sum(run.seconds for run in runs), 0, sum(run.cpu for run in runs))

    runs = [list(map(measure_sequence, sequences)) for _ in range(rounds)]
    return [min(column) for column in zip(*runs, strict=True)]


def measure_peak_megabytes(command, timeout=3600):
    """Return the sampled peak resident memory of `command` and its descendants together."""
    peak, deadline = 0, perf_counter() + timeout
    with subprocess.Popen(command, **_QUIET) as child:
        while child.poll() is None and perf_counter() < deadline:
            with suppress(OSError):  # A process has just ended.
                peak = max(
                    peak,
                    _get_resident_kilobytes(child.pid),
                    _read_kilobytes(child.pid, "status", "VmHWM"),
                )
            sleep(0.002)
        child.kill()
    return peak / 1024


def _get_resident_kilobytes(pid):
    return _read_kilobytes(pid, "status", "VmRSS") + _get_descendant_kilobytes(pid)


def _get_descendant_kilobytes(pid):
    total, command = 0, Path(f"/proc/{pid}/cmdline").read_bytes()
    for children_file in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children_file.read_text().split():
            # A forked process shares its unmodified pages with its parent.
            is_fork = Path(f"/proc/{child}/cmdline").read_bytes() == command
            field = ("smaps_rollup", "Private_Dirty") if is_fork else ("status", "VmRSS")
            total += _read_kilobytes(child, *field) + _get_descendant_kilobytes(child)
    return total


def _read_kilobytes(pid, file, field):
    return sum(map(int, re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text())))
