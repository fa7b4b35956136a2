"""Random Python functions of nested loops, as source. It imports nothing outside the stdlib."""

import random

TESTS = (
    "True",
    "1",
    "flip()",
    "not flip()",
    "flip() and flip()",
    "flip() or flip()",
    "0 <= flip() < 1",
    "flip() if flip() else flip()",
    "(value := flip())",
    "(\n flip()\n or flip()\n)",
    "(flip() >=\n flip())",
)


def generate_function(seed):
    """Return the source of `f(flip)`, where `flip()` is a side effect that returns a bool."""
    return "\n".join(["def f(flip):", *_generate_suite(random.Random(seed), 1, False)]) + "\n"


def _generate_suite(rng, depth, is_in_loop):
    indent, lines = "  " * depth, []
    for _ in range(rng.randint(1, 3)):
        kinds = ["call", "long", "pass"]
        if depth < 5:
            kinds += ["while", "while", "for", "if", "if", "try"]
        if is_in_loop:
            kinds += ["continue", "continue", "break", "return"]
        kind = rng.choice(kinds)
        if kind in ("while", "for", "if"):
            test = "_ in range(2)" if kind == "for" else rng.choice(TESTS[2 * (kind == "if") :])
            lines += [f"{indent}{kind} {test}:"]
            lines += _generate_suite(rng, depth + 1, is_in_loop or kind != "if")
            if test in ("True", "1"):
                lines += [f"{indent}  if flip():", f"{indent}    break"]
            if rng.random() < 0.2:
                lines += [
                    f"{indent}else:",
                    *_generate_suite(rng, depth + 1, is_in_loop and kind == "if"),
                ]
        elif kind == "try":
            lines += [f"{indent}try:", *_generate_suite(rng, depth + 1, is_in_loop)]
            handler = rng.choice(["except KeyError", "finally"])
            lines += [f"{indent}{handler}:", f"{indent}  flip()"]
        elif kind == "call":
            lines += [rng.choice([f"{indent}flip()", f"{indent}x = (\n flip(),\n flip())"])]
        elif kind == "long":
            lines += [f"{indent}flip()"] * rng.randint(1, 12)
        elif rng.random() < 0.8:
            lines += [f"{indent}if flip():", f"{indent}  {kind}"]
        else:
            lines += [f"{indent}flip()", f"{indent}{kind}"]
    return lines
