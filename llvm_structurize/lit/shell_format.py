"""The lit test format: lit's own shell, with our commands in reused processes."""

from __future__ import annotations

from time import monotonic
from typing import Any

from lit.formats import ShTest
from lit.Test import UNRESOLVED, Result
from lit.util import pythonize_bool

from .server_pool import ServerPool

_REUSE_PARAMETER = "reuse_processes"

_server_pool = ServerPool()
"""The servers of this lit worker. lit copies the format for each test, so it cannot own them."""


class ProcessReusingShTest(ShTest):  # type: ignore[misc]
    """`ShTest`, but without a new Python for each command, unless `-Dreuse_processes=0`."""

    def execute(self, test: Any, lit_config: Any) -> Any:
        """Run `test`, and return its `lit.Test.Result`."""
        try:
            is_enabled = pythonize_bool(lit_config.params.get(_REUSE_PARAMETER, True))
        except ValueError as error:
            return Result(UNRESOLVED, f"-D{_REUSE_PARAMETER}: {error}; expected 0 or 1\n")
        if not is_enabled:
            return super().execute(test, lit_config)
        start_time = monotonic()
        with _server_pool.intercept_commands(test.config.environment):
            result = super().execute(test, lit_config)
        if 0 < _get_timeout(test, lit_config) <= monotonic() - start_time:
            # lit's timer thread kills every process that the test used, and may not have finished.
            _server_pool.close()
        return result


def _get_timeout(test: Any, lit_config: Any) -> float:
    """Return the timeout of `test` in seconds, or 0. An older lit has only a global one."""
    return getattr(test.config, "maxIndividualTestTime", lit_config.maxIndividualTestTime) or 0
