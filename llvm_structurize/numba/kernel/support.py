"""The parts of Numba's C runtime that a kernel needs, as LLVM IR."""

_REFERENCE_COUNTING = """
define void @NRT_incref(ptr %meminfo) { ret void }
define void @NRT_decref(ptr %meminfo) { ret void }
"""
"""No array of a kernel is reference counted."""

_MATH = """
declare {T} @tgamma{suffix}({T})
declare {T} @ldexp{suffix}({T}, i32)
declare {T} @frexp{suffix}({T}, ptr)
define {T} @numba_gamma{suffix}({T} %x) {{
  %result = call {T} @tgamma{suffix}({T} %x)
  ret {T} %result
}}
define {T} @numba_ldexp{suffix}({T} %x, i32 %exponent) {{
  %result = call {T} @ldexp{suffix}({T} %x, i32 %exponent)
  ret {T} %result
}}
define {T} @numba_frexp{suffix}({T} %x, ptr %exponent) {{
  %result = call {T} @frexp{suffix}({T} %x, ptr %exponent)
  ret {T} %result
}}
"""

_RESHAPE = """
; Returns whether %strides differ from the C-order strides of %shape, in a dimension with over one
; element. With %stores, replaces them by those.
define internal i1 @set_c_strides(i64 %count, ptr %shape, ptr %strides, i64 %itemsize, i1 %stores) {
entry:
  br label %test
test:
  %remaining = phi i64 [ %count, %entry ], [ %axis, %body ]
  %stride = phi i64 [ %itemsize, %entry ], [ %next.stride, %body ]
  %differs = phi i1 [ false, %entry ], [ %next.differs, %body ]
  %is.done = icmp eq i64 %remaining, 0
  br i1 %is.done, label %exit, label %body
body:
  %axis = sub i64 %remaining, 1
  %size.address = getelementptr i64, ptr %shape, i64 %axis
  %stride.address = getelementptr i64, ptr %strides, i64 %axis
  %size = load i64, ptr %size.address
  %old = load i64, ptr %stride.address
  %new = select i1 %stores, i64 %stride, i64 %old
  store i64 %new, ptr %stride.address
  %is.used = icmp sgt i64 %size, 1
  %is.other = icmp ne i64 %old, %stride
  %is.mismatch = and i1 %is.used, %is.other
  %next.differs = or i1 %differs, %is.mismatch
  %next.stride = mul i64 %stride, %size
  br label %test
exit:
  ret i1 %differs
}
define i32 @numba_attempt_nocopy_reshape(i64 %count, ptr %shape, ptr %strides, i64 %new.count,
    ptr %new.shape, ptr %new.strides, i64 %itemsize, i32 %is.fortran) {
  %has.gaps = call i1 @set_c_strides(i64 %count, ptr %shape, ptr %strides, i64 %itemsize, i1 false)
  call i1 @set_c_strides(i64 %new.count, ptr %new.shape, ptr %new.strides, i64 %itemsize, i1 true)
  %result = select i1 %has.gaps, i32 0, i32 1
  ret i32 %result
}
"""
"""Only a C-contiguous array can be reshaped. For any other, Numba raises NotImplementedError."""

SUPPORT_LIBRARY = "".join(
    [
        _REFERENCE_COUNTING,
        _MATH.format(T="float", suffix="f"),
        _MATH.format(T="double", suffix=""),
        _RESHAPE,
    ]
)
