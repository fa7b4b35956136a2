"""The description of a target's divergence sources."""

from __future__ import annotations

from typing import NamedTuple


class Sources(NamedTuple):
    """Every argument, load, atomic and call is a source of divergence, with these exceptions.

    Functions are named without the `@`, and `*` in a name matches any text. On every target an
    `inreg` argument is uniform, and a `nodivergencesource` call is as pure as `pure_calls`.
    """

    uniform_calls: tuple[str, ...] = ()
    """Functions whose result is uniform whatever their arguments are, such as a ballot."""

    pure_calls: tuple[str, ...] = ()
    """Functions whose result is uniform if their arguments are. LLVM's arithmetic is built in."""

    divergent_calls: tuple[str, ...] = ()
    """Exceptions to `pure_calls`."""

    shared_spaces: tuple[int, ...] = ()
    """Address spaces in which a load from a uniform address is uniform."""

    kernels: tuple[str, ...] = ()
    """Calling conventions whose arguments are all uniform. "*" matches every function."""

    scalar_constraints: tuple[str, ...] = ()
    """Output constraints that make the result of inline assembly uniform, such as "=s"."""
