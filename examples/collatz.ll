; How many steps take %n to 1, or -1 if that needs more than %limit.
define i32 @collatz(i32 %n, i32 %limit) {
entry:
  br label %head
head:
  %x = phi i32 [ %n, %entry ], [ %next, %step ]
  %count = phi i32 [ 0, %entry ], [ %more, %step ]
  %done = icmp eq i32 %x, 1
  br i1 %done, label %found, label %check
check:
  %late = icmp uge i32 %count, %limit
  br i1 %late, label %give.up, label %body
body:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %grow, label %shrink
grow:
  %triple = mul i32 %x, 3
  %up = add i32 %triple, 1
  br label %step
shrink:
  %down = lshr i32 %x, 1
  br label %step
step:
  %next = phi i32 [ %up, %grow ], [ %down, %shrink ]
  %more = add i32 %count, 1
  br label %head
give.up:
  ret i32 -1
found:
  ret i32 %count
}
