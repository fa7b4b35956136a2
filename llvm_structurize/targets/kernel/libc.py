"""The C library's memory and string functions, which optimizers and Rust's slices call."""

_COMPARE = """
entry:
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %compare ]
  %is.done = icmp eq i64 %index, %c
  br i1 %is.done, label %exit, label %compare
compare:
  %left.address = getelementptr i8, ptr %a, i64 %index
  %right.address = getelementptr i8, ptr %b, i64 %index
  %left.byte = load i8, ptr %left.address
  %right.byte = load i8, ptr %right.address
  %left = zext i8 %left.byte to i32
  %right = zext i8 %right.byte to i32
  %difference = sub i32 %left, %right
  %next = add i64 %index, 1
  %is.equal = icmp eq i32 %difference, 0
  br i1 %is.equal, label %test, label %exit
exit:
  %result = phi i32 [ 0, %test ], [ %difference, %compare ]
  ret i32 %result
"""
_LENGTH = """
entry:
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %test ]
  %address = getelementptr i8, ptr %a, i64 %index
  %byte = load i8, ptr %address
  %next = add i64 %index, 1
  %is.end = icmp eq i8 %byte, 0
  br i1 %is.end, label %exit, label %test
exit:
  ret i64 %index
"""
_MOVE = """
  call void @llvm.memmove.p0.p0.i64(ptr %a, ptr %b, i64 %c, i1 false)
  ret ptr %a
"""
_FILL = """
  %byte = trunc i32 %b to i8
  call void @llvm.memset.p0.i64(ptr %a, i8 %byte, i64 %c, i1 false)
  ret ptr %a
"""

LIBC_BODIES = {
    "i32 memcmp(ptr, ptr, i64)": _COMPARE,
    "i32 bcmp(ptr, ptr, i64)": _COMPARE,
    "i64 strlen(ptr)": _LENGTH,
    "ptr memcpy(ptr, ptr, i64)": _MOVE,
    "ptr memmove(ptr, ptr, i64)": _MOVE,
    "ptr memset(ptr, i32, i64)": _FILL,
}
"""The body for each prototype, whose parameters are `%a`, `%b` and `%c`."""
