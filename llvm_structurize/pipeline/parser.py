"""The parser for pipelines in `opt`'s syntax: `function(a,b<flag;no-flag;key=2>),c`."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..ir import StructurizeError
from .registry import (
    CACHE_CHECKS,
    PASSES,
    SKIP_UNSUPPORTED,
    Option,
    Pass,
    PassKind,
    find_installed_passes,
    load_installed_pass,
)

_ITEM = re.compile(r"\s*([-\w.]*)(?:<([^<>]*)>)?\s*(\(?)")
_SEPARATOR = re.compile(r"[\s)]*,?")


class Step(NamedTuple):
    """One pass of a pipeline, with its options."""

    entry: Pass
    options: dict[str, Option]
    """The options that the pipeline sets, as keyword arguments of the pass function."""
    skip_unsupported: bool
    verifier_options: dict[str, Option]
    """The subset of `options` that the pass's verifier also takes."""


def parse_pipeline(text: str) -> list[Step]:
    """Return the steps of the pipeline `text`. Raise a located `StructurizeError` if invalid."""
    steps = []
    depth = offset = 0
    has_more = bool(text.strip())
    while has_more:
        item = _ITEM.match(text, offset)
        assert item
        name, parameters, open_parenthesis = item.groups()
        offset = item.end()
        if not name:
            raise _build_error("expected the name of a pass", text, item.start(1))
        if parameters is None and text.startswith("<", offset):
            raise _build_error("expected '>' to close the option list", text, offset)
        if open_parenthesis and (name not in ("function", "module") or parameters is not None):
            raise _build_error(f"'{name}' cannot contain other passes", text, item.start(1))
        if open_parenthesis:
            depth += 1
            continue
        if f"{name}<{parameters}>" not in CACHE_CHECKS:
            steps.append(_parse_step(name, parameters or "", text, item.start(1)))
        separator = _SEPARATOR.match(text, offset)
        assert separator
        for index in range(offset, separator.end()):
            depth -= text[index] == ")"
            if depth < 0:
                raise _build_error("unexpected ')'", text, index)
        offset, has_more = separator.end(), separator[0].endswith(",")
        if not has_more and (depth or offset < len(text)):
            raise _build_error("expected ')'" if depth else "expected ','", text, offset)
    return steps


def add_skip_uniform_regions(text: str) -> str:
    """Return the pipeline `text` with `skip-uniform-regions` on each `structurizecfg`.

    This implements `-structurizecfg-skip-uniform-regions` for both commands. The option goes first,
    so that an explicit `no-skip-uniform-regions` overrides it.
    """

    def add_to_item(item: re.Match[str]) -> str:
        if item[1] != "structurizecfg":
            return item[0]
        return f"{item[1]}<{';'.join(filter(None, ['skip-uniform-regions', item[2]]))}>{item[3]}"

    return _ITEM.sub(add_to_item, text)


def _parse_step(name: str, parameters: str, text: str, offset: int) -> Step:
    """Return the step for the pass `name` with `parameters`, which is at `offset` in `text`."""
    arguments = [argument.strip() for argument in parameters.split(";") if argument.strip()]
    if arguments and name in ("print", "verify", "default"):
        name = f"{name}<{arguments.pop(0)}>"
    load_installed_pass(name)
    if name not in PASSES:
        hint = format_suggestion(name, [*PASSES, *find_installed_passes()]) or "; see -print-passes"
        raise _build_error(f"unknown pass '{name}'{hint}", text, offset)
    entry = PASSES[name]
    defaults = entry.all_options if arguments else {}
    options = {}
    for argument in arguments:
        try:
            key, value = _parse_option(argument, defaults)
        except ValueError as error:
            argument_offset = text.index(argument, text.index("<", offset))
            raise _build_error(f"in pass '{name}': {error}", text, argument_offset) from None
        options[key] = value
    skip_unsupported = entry.kind is PassKind.TRANSFORM and bool(
        options.pop(SKIP_UNSUPPORTED, False)
    )
    verifier_options = {key: options[key] for key in entry.verifier_options if key in options}
    return Step(
        entry,
        _convert_to_keywords(options),
        skip_unsupported,
        _convert_to_keywords(verifier_options),
    )


def _convert_to_keywords(options: dict[str, Option]) -> dict[str, Option]:
    return {key.replace("-", "_"): value for key, value in options.items()}


def _parse_option(argument: str, defaults: dict[str, Option]) -> tuple[str, Option]:
    """Return the key and value of `argument`, which must match the type of its default."""
    key, equals, value = (part.strip() for part in argument.partition("="))
    is_negated = key not in defaults and isinstance(defaults.get(key.removeprefix("no-")), bool)
    key = key.removeprefix("no-") if is_negated else key
    if "," in argument and not isinstance(defaults.get(key), str):
        raise ValueError(f"separate options with ';' in '{argument}'")
    if key not in defaults:
        valid_options = (
            f"; expected one of {', '.join(defaults)}" if defaults else "; the pass has no options"
        )
        raise ValueError(
            f"unknown option '{key}'{format_suggestion(key, list(defaults)) or valid_options}"
        )
    if isinstance(defaults[key], bool):
        if equals:
            raise ValueError(f"'{key}' takes no value: write '{key}' or 'no-{key}'")
        return key, not is_negated
    if isinstance(defaults[key], int) and not re.fullmatch(r"[0-9]{1,18}", value):
        raise ValueError(f"'{key}' needs a non-negative integer, not '{value}'")
    if not equals:
        raise ValueError(f"'{key}' needs a value")
    return key, int(value) if isinstance(defaults[key], int) else value


def format_suggestion(name: str, choices: list[str]) -> str:
    """Return a message suffix that suggests the one of `choices` closest to `name`, or ""."""
    from difflib import get_close_matches

    return "".join(
        f"; did you mean '{match}'?" for match in get_close_matches(name, choices, 1, 0.7)
    )


def _build_error(message: str, text: str, offset: int) -> StructurizeError:
    error = StructurizeError(message, text, offset)
    error.filename = "<passes>"
    return error
