; Types and values share the % sigil, and here they share names too.
%0 = type { i32, i32 }
%3 = type { %0, i8 }
%5 = type { i8 }
%6 = type <{ i16 }>
%T = type { i64 }

declare i1 @more()
declare %3 @make(ptr byval(%5), %6)

define %T @named(ptr %p) {
entry:
  br label %head
head:
  %go = call i1 @more()
  br i1 %go, label %body, label %early
body:
  %T = load %T, ptr %p
  %again = call i1 @more()
  br i1 %again, label %head, label %after
after:
  %q = getelementptr %T, ptr %p, i32 1
  store %T %T, ptr %q
  ret %T %T
early:
  %r = load %T, ptr %p
  ret %T %r
}

define %0 @numbered(ptr %0) {
  br label %6

2:
  %3 = call %3 @make(ptr byval(%5) %0, %6 %10)
  %4 = extractvalue %3 %3, 0
  ret %0 %4

5:
  ret %0 zeroinitializer

6:
  %7 = phi %6 [ zeroinitializer, %1 ], [ %10, %9 ]
  %8 = call i1 @more()
  br i1 %8, label %9, label %5

9:
  %10 = load %6, ptr %0
  store [1 x %5] [%5 { i8 1 }], ptr %0
  store %6 %7, ptr getelementptr (%6, ptr null, i32 1)
  %11 = call i1 @more()
  br i1 %11, label %6, label %2
}
