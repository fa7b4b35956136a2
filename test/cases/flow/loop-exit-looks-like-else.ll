; The back end takes %exit for an else, finds its branch uniform, and aborts: verify<flow> must reject this.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %t
  br label %head
head:
  %x = load volatile i32, ptr addrspace(1) %q
  %d = icmp eq i32 %x, 0
  br i1 %d, label %exit, label %head
exit:
  %c = phi i1 [ true, %head ]
  br i1 %c, label %once, label %end
once:
  store volatile i32 2, ptr addrspace(1) %q
  br label %end
end:
  ret void
}
