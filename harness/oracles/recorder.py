"""Runs functions on all their inputs in one native call, where `jit` makes one call per input.

A record is the raw bytes of a function's outcomes, and supports only equality.
"""

import ctypes
import functools

from harness.oracles import jit

_DRIVER = """
@trace = external global i32
@trace.length = external global i32
declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)

; A row is the status, the result, the trace's length and the trace, or only a truncated trace.
define void @record(ptr %enter, ptr %result, ptr %f, ptr %inputs, i32 %count, i32 %limit,
                    ptr %remaining, i64 %steps, ptr %rows) {
entry:
  %width = add i32 %limit, 3
  br label %run
run:
  %i = phi i32 [ 0, %entry ], [ %next, %copy ]
  %input = getelementptr [2 x i32], ptr %inputs, i32 %i
  %pair = load [2 x i32], ptr %input
  %a = extractvalue [2 x i32] %pair, 0
  %b = extractvalue [2 x i32] %pair, 1
  store i64 %steps, ptr %remaining
  store i32 0, ptr %result
  %status = call i32 %enter(ptr %f, i32 %a, i32 %b, i32 0)
  %length = load i32, ptr @trace.length
  %start = mul i32 %i, %width
  %row = getelementptr i32, ptr %rows, i32 %start
  %truncated = icmp uge i32 %length, %limit
  br i1 %truncated, label %copy, label %ended
ended:
  %value = load i32, ptr %result
  %one = insertvalue [3 x i32] poison, i32 %status, 0
  %two = insertvalue [3 x i32] %one, i32 %value, 1
  %three = insertvalue [3 x i32] %two, i32 %length, 2
  store [3 x i32] %three, ptr %row
  br label %copy
copy:
  %copied = phi i32 [ %limit, %run ], [ %length, %ended ]
  %bytes = mul i32 %copied, 4
  %effects = getelementptr i32, ptr %row, i32 3
  call void @llvm.memcpy.p0.p0.i32(ptr %effects, ptr @trace, i32 %bytes, i1 false)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %run, label %done
done:
  ret void
}
"""


@functools.cache
def _compile_driver():
    """Return the entry point, and the engine that must outlive it."""
    engine = jit.create_engine(_DRIVER, jit.get_runtime().context)
    pointer, integer = ctypes.c_void_p, ctypes.c_int32
    parameters = (*[pointer] * 4, integer, integer, pointer, ctypes.c_int64, pointer)
    return ctypes.CFUNCTYPE(None, *parameters)(engine.get_function_address("record")), engine


def record_outcomes(text, names, inputs, *, max_effects, max_steps):
    """Return one record for each function of `text` in `names`. Each takes two integers."""
    runtime, (record, _) = jit.get_runtime(), _compile_driver()
    packed_inputs = (ctypes.c_int32 * (2 * len(inputs)))(
        *(value for pair in inputs for value in pair)
    )
    result, remaining_steps = (
        ctypes.addressof(runtime.result),
        ctypes.addressof(runtime.remaining_steps),
    )
    settings = (packed_inputs, len(inputs), max_effects, remaining_steps, max_steps)
    text, _ = jit.instrument_module(jit.normalize_module(text))
    results = []
    with jit.TRACE_LOCK, jit.open_engine(text) as engine:
        runtime.max_effects.value = max_effects
        for name in names:
            rows = ctypes.create_string_buffer(4 * (max_effects + 3) * len(inputs))
            record(runtime.entry_point, result, engine.get_function_address(name), *settings, rows)
            results.append(rows.raw)
    return results
