"""Verifies SPIR-V's rules for switch cases that fall through."""

from __future__ import annotations

from collections import Counter
from itertools import groupby

from ..ir import Block
from .violation import Violation


def verify_fall_through(header: Block, fall_throughs: dict[Block, set[Block]]) -> None:
    """Verify `fall_throughs`, the cases that each case of the switch in `header` branches to."""
    for case, targets in fall_throughs.items():
        if len(targets) > 1:
            raise Violation(case, "[fall-through] is a case that falls into several")
    target_by_case = {case: target for case, (target,) in fall_throughs.items()}
    for target, count in Counter(target_by_case.values()).items():
        if count > 1:
            raise Violation(target, "[fall-through] is a case that several fall into")
    default, *case_targets = header.successors
    distinct_cases = [case for case, _ in groupby(case_targets)]
    for case, next_case in zip(distinct_cases, [*distinct_cases[1:], None], strict=False):
        expected = target_by_case.get(case)
        if expected is default and default not in case_targets:
            expected = target_by_case.get(default)
        if expected and expected is not next_case:
            raise Violation(case, f"[fall-through] is not listed just before %{expected.name}")
