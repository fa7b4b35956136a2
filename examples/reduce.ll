; A kernel for wgsl_backend.py. Each group of 16 lanes sums its words into the first of them.
; The loop is uniform, so it may hold a barrier. The test in it is not.
declare i32 @local_id()
declare i32 @group_id()
declare i32 @load(i32)
declare void @store(i32, i32)
declare void @barrier() convergent

define void @main() convergent {
entry:
  %lane = call i32 @local_id()
  %group = call i32 @group_id()
  %first = mul i32 %group, 16
  %own = add i32 %first, %lane
  br label %round

round:
  %stride = phi i32 [ 8, %entry ], [ %half, %next ]
  call void @barrier()
  %done = icmp eq i32 %stride, 0
  br i1 %done, label %end, label %test

test:
  %adds = icmp ult i32 %lane, %stride
  br i1 %adds, label %add, label %next

add:
  %other = add i32 %own, %stride
  %a = call i32 @load(i32 %own)
  %b = call i32 @load(i32 %other)
  %sum = add i32 %a, %b
  call void @store(i32 %own, i32 %sum)
  br label %next

next:
  %half = lshr i32 %stride, 1
  br label %round

end:
  ret void
}
