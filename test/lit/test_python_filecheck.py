"""The fast path for literal checks changes no result of PyPI's `filecheck`."""

import random

from llvm_structurize.lit import python_filecheck

WORDS = ["a", "b", "a b", "a  b", "a\tb", "[a]", "{b}", "\\", ".", ""]
PATTERNS = ["{{.*}}", "[[NAME:a]]", "{{b$}}"]
SUFFIXES = ["-NEXT"] * 8 + ["", "-SAME", "-NOT", "-DAG", "-EMPTY", "-LABEL", "-NEXT{LITERAL}"]
OPTIONS = [[], [], ["--strict-whitespace"], ["--match-full-lines"]]


def generate_case(generator):
    """Return an input, and checks that are mostly fragments of its lines."""
    lines = [" ".join(generator.choices(WORDS, k=generator.randint(1, 3))) for _ in range(4)]
    checks = []
    for line in lines:
        fragment = generator.choice([line, line, line[1:], line[:-1], line.replace(" ", "  ")])
        fragment += generator.choice([*[""] * 12, *PATTERNS])
        checks.append(f"CHECK{generator.choice(SUFFIXES)}: {fragment.strip() or 'a'}\n")
    return "".join(f"{line}\n" for line in lines).encode(), "".join(checks)


def test_results_equal_those_of_the_pattern_matcher(tmp_path, capsys, monkeypatch):
    generator, check_path, statuses = random.Random(1), tmp_path / "checks", []
    for _ in range(1500):
        input_data, checks = generate_case(generator)
        check_path.write_text(checks)
        arguments = ["filecheck", *generator.choice(OPTIONS), str(check_path)]
        results = []
        for method in (python_filecheck.match_next, python_filecheck.match_next_with_pattern):
            monkeypatch.setattr(python_filecheck.Matcher, "match_immediately", method)
            status = python_filecheck.run_filecheck([*arguments], input_data)
            results.append((status, capsys.readouterr()))
        assert results[0] == results[1], (input_data, checks, arguments)
        statuses.append(status)
    assert min(statuses.count(0), statuses.count(1)) > 100


def test_literal_check_needs_no_pattern(tmp_path, monkeypatch):
    monkeypatch.setattr(python_filecheck, "match_next_with_pattern", None)
    (tmp_path / "checks").write_text("CHECK: a\nCHECK-NEXT: phi [ 1, %b ]\n")
    arguments = ["filecheck", str(tmp_path / "checks")]
    assert python_filecheck.run_filecheck(arguments, b"a\n  %c = phi [ 1, %b ]\n") == 0
