; LLVM can select this ballot only as part of a branch. The branch only picks a value, so Flow form
; has a select instead.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %limit) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %p, i32 %lane
  %is.low = icmp ult i32 %lane, 40
  br i1 %is.low, label %vote, label %join
vote:
  store volatile i32 0, ptr addrspace(1) %slot
  %is.below = icmp ult i32 %lane, %limit
  %others = call i64 @llvm.amdgcn.icmp.i64.i1(i1 %is.below, i1 false, i32 32)
  %any = icmp ne i64 %others, 0
  br i1 %any, label %join, label %none
none:
  br label %join
join:
  %result = phi i32 [ 100, %entry ], [ 200, %vote ], [ 300, %none ]
  store volatile i32 %result, ptr addrspace(1) %slot
  ret void
}
