"""Support for lit suites: `configure` for `lit.cfg.py`, and the command that writes CHECK lines."""

from .config import configure

__all__ = ["configure"]
