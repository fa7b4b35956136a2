"""Seeded mutations of a function's text, which is laid out with one instruction a line.

A mutant is usually wrong, sometimes equivalent, and sometimes not valid IR.
"""

import re

_LOCAL = r"%[-\w.]+"
_LABEL = rf"label ({_LOCAL})"
_PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
_EFFECT = r"(?m)^  (?:call void @emit|store|%\S+ = load volatile).*\n"
_INSTRUCTION = r"  (?!br |switch |ret |unreachable|\S+ = phi |  |\]).*\n"


def mutate(text, rng):
    """Return `text`, a module with one function, after one random mutation."""
    head, brace, body = text.partition(") {\n")
    while True:
        pattern, replace = rng.choice(_MUTATIONS)
        matches = list(re.finditer(pattern, body))
        if matches:
            match = rng.choice(matches)
            mutated = body[: match.start()] + replace(match, rng) + body[match.end() :]
            if mutated != body:
                return head + brace + mutated


def _choose_nearby_value(match, rng):
    """Return a value that is defined shortly before `match`, or an argument."""
    names = re.findall(rf"({_LOCAL}) = ", match.string[: match.start()])
    return rng.choice([*names[-10:], "%a", "%b"])


def _insert_branch(match, rng):
    """Return a jump as a branch whose edges both reach its target, on any condition."""
    name = f"%extra{match.start()}"
    condition = rng.choice((_choose_nearby_value(match, rng), "undef", "poison"))
    block = re.findall(r"(?m)^([-\w.]+):", match.string[: match.start()])
    if rng.random() < 0.5 or not block:
        return f"{name} = icmp eq i32 {condition}, 0\n  br i1 {name}, {match[1]}, {match[1]}"
    return f"br i1 {condition}, {match[1]}, {match[1]}"


def _insert_endless_loop(match, rng):
    """Return a `ret` that follows a loop with no side effect, which may not terminate."""
    name = f"spin{match.start()}"
    test = f"%{name}.c = icmp eq i32 {rng.choice(('%a', '%b', '0'))}, {rng.randrange(3)}"
    branch = f"br i1 %{name}.c, label %{name}, label %{name}.end"
    return f"br label %{name}\n{name}:\n  {test}\n  {branch}\n{name}.end:\n  {match[0]}"


_MUTATIONS = (
    # Control flow
    (rf"{_LABEL}, {_LABEL}", lambda m, rng: f"label {m[2]}, label {m[1]}"),
    (rf"(?<=br i1 ){_LOCAL}", lambda m, rng: rng.choice(("true", "false", "undef"))),
    (rf"(?<=br i1 ){_LOCAL}", _choose_nearby_value),
    (r"(?<=br i1 )(true|false)", lambda m, rng: "true" if m[0] == "false" else "false"),
    (rf"br ({_LABEL})", _insert_branch),
    (r"ret i32 \S+", _insert_endless_loop),
    (r"ret i32 \S+", lambda m, rng: "unreachable"),
    (rf"(?<=    i32 )(\S+)(, {_LABEL}\n    i32 )(\S+)(?=,)", lambda m, rng: m[4] + m[2] + m[1]),
    # Phis
    (r"(?<=\[ )[^ ,]+(?=, %)", lambda m, rng: rng.choice(("undef", "poison"))),
    (r"(?<=\[ )[^ ,]+(?=, %)", _choose_nearby_value),
    (r"(?<=\[ )(undef|poison)", lambda m, rng: rng.choice(("undef", "poison", "0", "1"))),
    (r"(?<=\[ )undef", _choose_nearby_value),
    (r"\[ ([^ ,]+)(, \S+ \], \[ )([^ ,]+)", lambda m, rng: f"[ {m[3]}{m[2]}{m[1]}"),
    # Operands and operators
    (r"\b(true|false)\b", lambda m, rng: "true" if m[0] == "false" else "false"),
    (r"(?<= )-?\d+\b(?! x)", lambda m, rng: str(int(m[0]) + rng.choice((-1, 1)))),
    (rf"(?:(?<=i32 )|(?<=i1 )|(?<=, )){_LOCAL}(?! \])", _choose_nearby_value),
    (r"(?<=icmp )\w\w\w?(?= i)", lambda m, rng: rng.choice(_PREDICATES)),
    (r"(?<== )(and|or|xor)(?= )", lambda m, rng: rng.choice(("and", "or", "xor"))),
    (r"(?<== )(add|sub|mul)(?= i)", lambda m, rng: f"{m[0]} {rng.choice(('nsw', 'nuw'))}"),
    (r"(?<== )icmp(?! samesign)", lambda m, rng: "icmp samesign"),
    (r"select i1 (\S+), i1 (\S+), i1 \S+", lambda m, rng: f"and i1 {m[1]}, {m[2]}"),
    (r"(select i1 \S+, )(i32 \S+), (i32 [^\s,]+)", lambda m, rng: f"{m[1]}{m[3]}, {m[2]}"),
    # Side effects and order
    (_EFFECT, lambda m, rng: ""),
    (_EFFECT, lambda m, rng: re.sub(r"%\S+ = ", "%copy = ", m[0]) + m[0]),
    (r"volatile ", lambda m, rng: ""),
    (rf"(?m)^({_INSTRUCTION})({_INSTRUCTION})", lambda m, rng: m[2] + m[1]),
    # Hoist the first instruction of a block above the preceding terminator.
    (rf"(?m)^(  br .*\n+\S+:.*\n)({_INSTRUCTION})", lambda m, rng: m[2] + m[1]),
)
