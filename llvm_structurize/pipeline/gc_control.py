"""Garbage collector control for commands and workers. It must never run in a calling process."""

from __future__ import annotations

import gc

_COLLECTION_THRESHOLD = 10_000
"""The number of new objects that triggers a collection."""


def disable_collector() -> None:
    """Disable automatic collection, which takes up to two thirds of the run time.

    Call `collect_garbage` periodically instead.
    """
    gc.freeze()
    gc.disable()


def collect_garbage() -> None:
    """Collect the youngest generation if it is large. Pass this as `Runner`'s `between_functions`.

    All objects of a function are live until it is printed, and garbage afterwards. Collection is
    cheapest right then, while they are still in the CPU cache.
    """
    if gc.get_count()[0] > _COLLECTION_THRESHOLD:
        gc.collect(0)
