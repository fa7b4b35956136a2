"""Replacement of several spans of a text in one pass."""

from __future__ import annotations

from collections.abc import Mapping

Edits = dict[int, tuple[int, str]]
"""The end offset and the replacement text of each span, by its start offset."""


def apply_edits(text: str, edits: Mapping[int, tuple[int, str]]) -> str:
    """Return `text` with `edits` applied. Each maps a span's start to its end and its replacement.

    The spans must not overlap.
    """
    fragments: list[str] = []
    offset = 0
    for start, (end, replacement) in sorted(edits.items()):
        fragments += (text[offset:start], replacement)
        offset = end
    fragments.append(text[offset:])
    return "".join(fragments)
