"""Integer operations on scalars, with LLVM's rules for undef and poison.

Each builder returns a function of the operands. Undef is tracked per scalar, not per
bit, so the result is conservative: `and undef, 1` is undef, and only `and undef, 0` is 0.
"""

import operator
from functools import cache

from harness.oracles.wave.errors import ExecutionError, UnsupportedIRError
from harness.oracles.wave.values import POISON, UNDEF, find_undefined, to_signed

_WRAPPING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "shl": operator.lshift}
_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_SHIFTS = ("shl", "lshr", "ashr")
_DIVISIONS = ("udiv", "urem", "sdiv", "srem")
BINARY = (*_WRAPPING, *_BITWISE, "lshr", "ashr", *_DIVISIONS)
CASTS = ("zext", "sext", "trunc", "ptrtoint", "inttoptr", "addrspacecast")


def _build_wrapping(name, bits, flags):
    exact, mask = _WRAPPING[name], (1 << bits) - 1
    if not flags:
        return lambda x, y: exact(x, y) & mask

    def evaluate_checked(x, y):
        result = exact(x, y) & mask
        if "nuw" in flags and result != exact(x, y):
            return POISON
        right = y if name == "shl" else to_signed(y, bits)
        if "nsw" in flags and to_signed(result, bits) != exact(to_signed(x, bits), right):
            return POISON
        return result

    return evaluate_checked


def _build_right_shift(name, bits, flags):
    def shift(x, y):
        if "exact" in flags and x % (1 << y):
            return POISON
        return x >> y if name == "lshr" else (to_signed(x, bits) >> y) % (1 << bits)

    return shift


def _build_division(name, bits, flags):
    def divide(x, y):
        if name[0] == "s":
            x, y = to_signed(x, bits), to_signed(y, bits)
        if y == 0 or (y == -1 and x == -(1 << (bits - 1))):
            raise ExecutionError(f"divides {x} by {y}")
        quotient = abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
        remainder = x - quotient * y
        if remainder and "exact" in flags:
            return POISON
        return (quotient if name.endswith("div") else remainder) % (1 << bits)

    return divide


def _build_defined_operation(name, bits, flags):
    if name in _DIVISIONS:
        return _build_division(name, bits, flags)
    if name in _SHIFTS:
        shift = (_build_wrapping if name == "shl" else _build_right_shift)(name, bits, flags)
        return lambda x, y: shift(x, y) if y < bits else POISON
    if "disjoint" in flags:
        return lambda x, y: POISON if x & y else x | y
    return _BITWISE.get(name) or _build_wrapping(name, bits, flags)


def _evaluate_undefined(name, bits, flags, x, y):
    if name in _DIVISIONS and (type(y) is not int or y == 0):
        raise ExecutionError(f"divides by {getattr(y, 'value', y)}")
    if POISON in (x, y) or (name in _SHIFTS and (y is UNDEF or y >= bits)):
        return POISON
    absorbing = {"and": 0, "mul": 0, "or": (1 << bits) - 1}.get(name)
    if absorbing in (x, y) and "disjoint" not in flags:
        return absorbing
    # An undef operand may take a value that violates a flag.
    return POISON if flags else UNDEF


@cache
def build_binary(name, bits, flags=frozenset()):
    evaluate = _build_defined_operation(name, bits, flags)

    def apply(x, y):
        if type(x) is int and type(y) is int:
            return evaluate(x, y)
        return _evaluate_undefined(name, bits, flags, x, y)

    return apply


@cache
def build_comparison(predicate, bits, flags=frozenset()):
    compare = getattr(operator, predicate[-2:])
    sign = 1 << (bits - 1)
    bias = sign if predicate[0] == "s" else 0

    def apply(x, y):
        if type(x) is not int or type(y) is not int:
            return find_undefined((x, y))
        if flags and (x ^ y) & sign:
            return POISON
        return 1 if compare(x ^ bias, y ^ bias) else 0

    return apply


@cache
def build_cast(name, bits, to_bits, flags=frozenset()):
    def apply(x):
        if type(x) is not int:
            return x
        result = (to_signed(x, bits) if name == "sext" else x) % (1 << to_bits)
        if flags and (
            ("nneg" in flags and to_signed(x, bits) < 0)
            or ("nuw" in flags and result != x)
            or ("nsw" in flags and to_signed(result, to_bits) != to_signed(x, bits))
        ):
            return POISON
        return result

    return apply


def evaluate_select(condition, x, y):
    """Return `x` or `y` by `condition`.

    Unlike in `and` and `or`, poison in the unselected operand is ignored.
    """
    if type(condition) is int:
        return x if condition else y
    if type(x) is tuple:
        return tuple(evaluate_select(condition, *pair) for pair in zip(x, y, strict=True))
    if POISON in (condition, x, y):
        return POISON
    return x if x == y else UNDEF


def _build_intrinsic_table(bits):
    max_unsigned, sign = (1 << bits) - 1, 1 << (bits - 1)

    def as_signed(x):
        return to_signed(x, bits)

    def clamp(x):
        return max(-sign, min(x, sign - 1))

    return {
        "umin": min,
        "umax": max,
        "smin": lambda x, y: min(x, y, key=as_signed),
        "smax": lambda x, y: max(x, y, key=as_signed),
        "abs": lambda x, strict: POISON if strict and x == sign else abs(as_signed(x)),
        "uadd.sat": lambda x, y: min(x + y, max_unsigned),
        "usub.sat": lambda x, y: max(x - y, 0),
        "sadd.sat": lambda x, y: clamp(as_signed(x) + as_signed(y)),
        "ssub.sat": lambda x, y: clamp(as_signed(x) - as_signed(y)),
        "ucmp": lambda x, y: (x > y) - (x < y),
        "scmp": lambda x, y: (as_signed(x) > as_signed(y)) - (as_signed(x) < as_signed(y)),
        "fshl": lambda x, y, n: (x << bits | y) << n % bits >> bits,
        "fshr": lambda x, y, n: (x << bits | y) >> n % bits,
        "ctpop": int.bit_count,
        "ctlz": lambda x, strict: POISON if strict and not x else bits - x.bit_length(),
        "cttz": lambda x, strict: (
            POISON if strict and not x else ((x - 1) & ~x & max_unsigned).bit_count()
        ),
        "bswap": lambda x: int.from_bytes(x.to_bytes(bits // 8, "big"), "little"),
        "bitreverse": lambda x: int(f"{x:0{bits}b}"[::-1], 2),
    }


@cache
def build_intrinsic(name, bits, result_bits):
    evaluate = _build_intrinsic_table(bits).get(name)
    if evaluate is None:
        raise UnsupportedIRError(f"llvm.{name}")

    def apply(*operands):
        result = find_undefined(operands) or evaluate(*operands)
        return result % (1 << result_bits) if type(result) is int else result

    return apply
