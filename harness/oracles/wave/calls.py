"""Compiles calls to `@emit`, `@wave`, convergence intrinsics and the optimizer's intrinsics."""

import re
from functools import reduce

from harness.oracles.wave import arithmetic
from harness.oracles.wave.errors import ExecutionError, UnsupportedIRError
from harness.oracles.wave.instructions import compile_pure, require_defined, vectorize

_TOKEN_INTRINSIC = "llvm.experimental.convergence."
_OVERLOADS = re.compile(r"(\.(v\d+)?[ip]\d+)+$")


def compile_call(cursor, instruction):
    """Initialize `instruction` from the words after `call` at `cursor`."""
    cursor.skip_to_type()
    type_ = cursor.parse_type()
    callee = _OVERLOADS.sub("", cursor.take_word()[1:])
    cursor.expect("(")
    arguments = cursor.parse_list(")", cursor.parse_typed_operand)
    if '"convergencectrl"' in cursor.words:
        instruction.token = cursor.words[cursor.words.index('"convergencectrl"') + 3]
    if callee == "wave":
        instruction.site = cursor.module.get_metadata_integer(
            instruction.text, "site", instruction.result
        )
        instruction.run = _compile_wave(instruction, arguments[0][1], type_.bits)
    elif callee == "emit":
        instruction.run = _compile_emit(arguments[0][1])
    elif callee.startswith(_TOKEN_INTRINSIC):
        instruction.defines_token = True
        instruction.run = _compile_token(instruction)
    elif callee.startswith("llvm."):
        instruction.run = _compile_intrinsic(callee[5:], instruction.result, type_, arguments)
    else:
        raise UnsupportedIRError(f"a call to @{callee}")


def _compile_emit(operand):
    def run(wave, lanes):
        for lane in lanes:
            lane.trace.append(("emit", require_defined(lane.registers[operand], "passes")))

    return run


def _compile_wave(call, operand, bits):
    def run(wave, lanes):
        for group in wave.group_by_instance(call, lanes):
            total = sum(require_defined(lane.registers[operand], "passes") for lane in group) % (
                1 << bits
            )
            wave.sites.setdefault(call.site, []).append(frozenset(lane.index for lane in group))
            for lane in group:
                lane.registers[call.result] = total

    return run


def _compile_token(call):
    def run(wave, lanes):
        # A token identifies the dynamic instance that defined it.
        for group in wave.group_by_instance(call, lanes):
            token = object()
            for lane in group:
                lane.registers[call.result] = token

    return run


def _compile_assume(operand):
    def run(wave, lanes):
        if not all(require_defined(lane.registers[operand], "assumes") for lane in lanes):
            raise ExecutionError("assumes a false condition")

    return run


def _compile_intrinsic(name, result, type_, arguments):
    operands = [operand for _, operand in arguments]
    if name.startswith("lifetime."):
        return lambda wave, lanes: None
    if name == "assume":
        return _compile_assume(operands[0])
    if name.startswith("vector.reduce."):
        step = _build_reduction_step(name.rpartition(".")[2], type_.bits)
        return compile_pure(result, lambda vector: reduce(step, vector), operands)
    if not arguments:
        raise UnsupportedIRError(f"llvm.{name}")
    function = arithmetic.build_intrinsic(name, arguments[0][0].scalar.bits, type_.scalar.bits)
    return compile_pure(result, vectorize(function, type_), operands)


def _build_reduction_step(name, bits):
    if name in arithmetic.BINARY:
        return arithmetic.build_binary(name, bits)
    return arithmetic.build_intrinsic(name, bits, bits)
