"""The optimized searches of a long text agree with the standard library's."""

import random
import re

import pytest

from llvm_structurize import Module
from llvm_structurize.ir.lexer import find_occurrences, starts_with_at


@pytest.mark.parametrize("word", ["br", "ret", "invoke", "#dbg_"])
@pytest.mark.parametrize("size", [100, 100_000])
@pytest.mark.parametrize("alphabet", ["brteinvok#dg_", "xyz" * 300 + "brteinvok#dg_"])
def test_occurrences_match_regex_for_common_and_rare_characters(word, size, alphabet):
    rng = random.Random(size)
    noise = ["".join(rng.choices(alphabet, k=size // 10)) for _ in range(10)]
    text = word + word.join(noise) + word[1:] + word + word[:-1]
    expected = [match.start() for match in re.finditer(word, text)]
    assert find_occurrences(text, word) == expected
    assert find_occurrences(text, word, 3) == expected[:3]


@pytest.mark.parametrize("prefix", ["a", "ab", "abc", "axc", "bca"])
def test_starts_with_at_matches_startswith(prefix):
    actual = [offset for offset in range(-2, 8) if starts_with_at("abcab", offset, prefix)]
    assert actual == [offset for offset in range(5) if "abcab".startswith(prefix, offset)]


@pytest.mark.parametrize("callee", ["@llvm.dbg.value", '@"llvm.dbg.value"'])
def test_quoted_intrinsic_name_is_found(callee):
    search = Module(f"declare void {callee}(metadata, metadata, metadata)").search
    assert search.has_intrinsic("llvm.dbg.") and not search.has_intrinsic("llvm.coro.")
