"""The command's instrumentation: IR dumps, statistics, timings and a progress bar."""

from __future__ import annotations

import sys
from collections import Counter
from time import monotonic
from typing import Any

from ..ir import Function
from ..pipeline.parser import Step
from ..pipeline.runner import Observer

_PROGRESS_DELAY = 1.0
"""The seconds before a progress bar appears."""


class DumpObserver(Observer):
    """`-print-after-all`: a dump after each pass, and after normalization passes that change IR."""

    def __init__(self) -> None:
        self.previous_text = ""

    def before_function(self, function: Function) -> None:
        self.previous_text = str(function.copy())

    def after_normalization(
        self, step: Step, name: str, function: Function, seconds: float
    ) -> None:
        # Printing may split edges, so print a copy.
        if (text := str(function.copy())) != self.previous_text:
            self._print_dump(f"{step.entry.name}/{name}", function, text)

    def after_pass(self, step: Step, function: Function, changed: bool, seconds: float) -> None:
        self._print_dump(step.entry.name, function, str(function.copy()))

    def _print_dump(self, pass_name: str, function: Function, text: str) -> None:
        self.previous_text = text
        print(f"; *** IR Dump After {pass_name} on {function.name} ***\n{text}", file=sys.stderr)


class StatisticsObserver(Observer):
    """`-stats`: the functions that each pass changed, and the IR that it added."""

    def __init__(self) -> None:
        self.totals: Counter[tuple[str, str]] = Counter()
        self.sizes: dict[str, int] = {}

    def before_function(self, function: Function) -> None:
        self.sizes = function.compute_sizes()

    def after_pass(self, step: Step, function: Function, changed: bool, seconds: float) -> None:
        self.totals[step.entry.name, "functions changed"] += changed
        if changed:
            before, self.sizes = self.sizes, function.compute_sizes()
            for counter_name, size in self.sizes.items():
                self.totals[step.entry.name, f"{counter_name} added"] += size - before[counter_name]

    def finish(self) -> None:
        for (name, counter_name), count in self.totals.items():
            print(f"{count:8} {name} - {counter_name}", file=sys.stderr)


class TimingObserver(Observer):
    """`-time-passes`: the time of each pass and of its normalization passes."""

    def __init__(self) -> None:
        self.start_time = monotonic()
        self.totals: dict[str, float] = {}
        self.normalization_times: dict[str, dict[str, float]] = {}

    def after_normalization(
        self, step: Step, name: str, function: Function, seconds: float
    ) -> None:
        normalization_times = self.normalization_times.setdefault(step.entry.name, {})
        normalization_times[name] = normalization_times.get(name, 0) + seconds

    def after_pass(self, step: Step, function: Function, changed: bool, seconds: float) -> None:
        self.totals[step.entry.name] = self.totals.get(step.entry.name, 0) + seconds

    def finish(self) -> None:
        total = monotonic() - self.start_time
        summary = {
            "(parsing, printing, verifying)": total - sum(self.totals.values()),
            "Total": total,
        }
        for name, seconds in (self.totals | summary).items():
            print(f"{seconds:9.4f} s  {name}", file=sys.stderr)
            if normalization_times := self.normalization_times.get(name):
                remainder = {
                    "(verifying the form, building, lowering)": seconds
                    - sum(normalization_times.values())
                }
                for part_name, part_seconds in (normalization_times | remainder).items():
                    print(f"{part_seconds:9.4f} s    {part_name}", file=sys.stderr)


class ProgressBar:
    """A progress bar that appears after `_PROGRESS_DELAY`, if stderr is a terminal."""

    def __init__(self, unit: str) -> None:
        self.unit = unit
        self.show_time = monotonic() + _PROGRESS_DELAY if sys.stderr.isatty() else float("inf")
        self.bar: Any = None

    def update(self, completed: int, total: int) -> None:
        if self.bar is None and monotonic() > self.show_time:
            from tqdm import tqdm

            scale = self.unit == "B"
            self.bar = tqdm(
                total=total, initial=completed, unit=self.unit, unit_scale=scale, leave=False
            )
        if self.bar is not None:
            self.bar.update(completed - self.bar.n)

    def close(self) -> None:
        """Clear the bar. The next update draws it again."""
        if self.bar is not None:
            self.bar.close()
            self.bar = None
