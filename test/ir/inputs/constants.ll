; Constant expressions and aggregates wherever the parser reads a value, and a function header with many attributes.
@g = global [4 x i32] zeroinitializer
$f = comdat any

declare i1 @more()

define internal { i32, ptr } @f(i32 range(i32 0, 9) %n, ptr captures(ret: address) %p, ...) #0 comdat prefix { i32 } { i32 1 } !note !{!"}"} {
entry:
  br i1 trunc (i64 ptrtoint (ptr @g to i64) to i1), label %a, label %b, !note !{i32 1}
a:
  %x = phi ptr [ getelementptr inbounds ([4 x i32], ptr @g, i64 0, i64 1), %entry ], [ @g, %b ]
  %v = phi <2 x i32> [ <i32 1, i32 2>, %entry ], [ splat (i32 3), %b ], !note !0
  %r = phi nnan nsz double [ -1.5e+00, %entry ], [ 0x7FF0000000000000, %b ]
  %s = phi [2 x i8] [ c"],", %entry ], [ [i8 1, i8 2], %b ]
  %t = phi ptr addrspace(1) [ null, %entry ], [ addrspacecast (ptr @g to ptr addrspace(1)), %b ]
  switch i64 add (i64 ptrtoint (ptr @g to i64), i64 1), label %b [
    i64 -1, label %c
    i64 16, label %d
  ]
b:
  %go = call i1 @more()
  br i1 %go, label %a, label %e
c:
  ret { i32, ptr } { i32 1, ptr getelementptr (i8, ptr @g, i64 1) }, !note !0
d:
  ret { i32, ptr } poison
e:
  switch i1 %go, label %c [ i1 true, label %d ]
}

define ptr @pointer(i1 %c) {
  br i1 %c, label %a, label %b
a:
  ret ptr getelementptr inbounds nuw (i8, ptr @g, i64 4)
b:
  ret ptr dso_local_equivalent @more
}

attributes #0 = { nounwind "br"="ret" }
!0 = !{}
