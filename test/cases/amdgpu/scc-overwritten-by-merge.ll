; Must hold: the branch in %loop tests %again. The back end merges the lanes of %odd after that compare.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %first, i32 %limit) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ], [ %next, %report ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %first
  %mixed = xor i32 %id, %next
  %odd = trunc i32 %mixed to i1
  store volatile i32 %mixed, ptr addrspace(1) %slot
  br i1 %again, label %loop, label %report, !structurizecfg.uniform !0
report:
  %parity = select i1 %odd, i32 101, i32 100
  store volatile i32 %parity, ptr addrspace(1) %slot
  %more = icmp ult i32 %next, %limit
  br i1 %more, label %loop, label %exit, !structurizecfg.uniform !0
exit:
  ret void
}
!0 = !{}
