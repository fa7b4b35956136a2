; Each thread follows the Collatz sequence from its own number. The loop has three exits, and
; the first test jumps straight into one of them, so the graph is not a nest of ifs and loops.

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @collatz(ptr addrspace(1) %numbers, i32 %limit) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %numbers, i32 %thread
  %start = load i32, ptr addrspace(1) %slot
  %is.valid = icmp sgt i32 %start, 0
  br i1 %is.valid, label %loop, label %fail

loop:
  %n = phi i32 [ %start, %entry ], [ %next, %step ]
  %steps = phi i32 [ 0, %entry ], [ %more, %step ]
  %is.one = icmp eq i32 %n, 1
  br i1 %is.one, label %done, label %check

check:
  %may.overflow = icmp ugt i32 %n, 715827882
  br i1 %may.overflow, label %fail, label %step

step:
  %is.odd = trunc i32 %n to i1
  %triple = mul i32 %n, 3
  %up = add i32 %triple, 1
  %down = lshr i32 %n, 1
  %next = select i1 %is.odd, i32 %up, i32 %down
  %more = add i32 %steps, 1
  %may.go.on = icmp ult i32 %more, %limit
  br i1 %may.go.on, label %loop, label %exit

done:
  store i32 %steps, ptr addrspace(1) %slot
  br label %exit

fail:
  store i32 -1, ptr addrspace(1) %slot
  br label %exit

exit:
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
