; Directives that list every use of a value or block.
@g = global i32 0

define i32 @f(i1 %c, i1 %d, i32 %x) {
entry:
  br i1 %c, label %a, label %b
a:
  store i32 %x, ptr @g
  br i1 %d, label %b, label %out
b:
  store i32 1, ptr @g
  br i1 %d, label %a, label %out
out:
  ret i32 %x
  uselistorder i32 %x, { 1, 0 }
  uselistorder label %out, { 1, 0 }
}

uselistorder ptr @g, { 1, 0 }
uselistorder_bb @f, %a, { 1, 0 }
