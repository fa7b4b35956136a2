; The first asm goto ends an entry block with no label. The second, under a divergent branch, has
; three exits. All but one lead to the same phi.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %0, i32 %1) {
  %3 = call i32 @llvm.amdgcn.workitem.id.x()
  callbr void asm sideeffect "s_cmp_eq_u32 $0, 0\0A\09s_cbranch_scc1 ${1:l}", "s,!i,~{scc}"(i32 %1)
      to label %4 [label %"the end"]
4:
  %5 = icmp ult i32 %3, 9
  br i1 %5, label %6, label %"the end"
6:
  callbr void asm sideeffect "s_cmp_eq_u32 $0, 1\0A\09s_cbranch_scc1 ${2:l}", "s,!i,!i,~{scc}"(i32 %1)
      to label %"the end" [label %"the end", label %7]
7:
  br label %"the end"
"the end":
  %8 = phi i32 [ 30, %2 ], [ 5, %4 ], [ 10, %6 ], [ 10, %6 ], [ 20, %7 ]
  %9 = getelementptr i32, ptr addrspace(1) %0, i32 %3
  store volatile i32 %8, ptr addrspace(1) %9
  ret void
}
