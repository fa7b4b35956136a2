; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes=mark-noclobber %s | FileCheck %s

; Only the load before the global store is marked.

target triple = "amdgcn-amd-amdhsa"

@tile = addrspace(3) global i32 0
@table = addrspace(1) global [2 x i32] [i32 3, i32 4]

define spir_kernel void @two_loads(i32 %x) {
; CHECK-LABEL: define spir_kernel void @two_loads(i32 %x) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    store i32 %x, ptr addrspace(3) @tile
; CHECK-NEXT:    %first = load i32, ptr addrspace(1) @table, !amdgpu.noclobber !0
; CHECK-NEXT:    store i32 3, ptr addrspace(1) @table
; CHECK-NEXT:    %second = load i32, ptr addrspace(1) @table
; CHECK-NEXT:    %sum = add i32 %first, %second
; CHECK-NEXT:    store i32 %sum, ptr addrspace(3) @tile
; CHECK-NEXT:    ret void
; CHECK-NEXT:  }
entry:
  store i32 %x, ptr addrspace(3) @tile
  %first = load i32, ptr addrspace(1) @table
  store i32 3, ptr addrspace(1) @table
  %second = load i32, ptr addrspace(1) @table
  %sum = add i32 %first, %second
  store i32 %sum, ptr addrspace(3) @tile
  ret void
}

; A function that is not a kernel may be called after any store.

define i32 @callee(i32 %x) {
; CHECK-LABEL: define i32 @callee(i32 %x) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    store i32 %x, ptr addrspace(3) @tile
; CHECK-NEXT:    %first = load i32, ptr addrspace(1) @table
; CHECK-NEXT:    ret i32 %first
; CHECK-NEXT:  }
; CHECK:       !0 = !{}
entry:
  store i32 %x, ptr addrspace(3) @tile
  %first = load i32, ptr addrspace(1) @table
  ret i32 %first
}
