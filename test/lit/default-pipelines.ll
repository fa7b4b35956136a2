; RUN: llvm-structurize -S -passes='default<O0>' %s | FileCheck %s --check-prefix=O0
; RUN: llvm-structurize -S -passes='default<O1>' %s | FileCheck %s --check-prefix=OPTIMIZED
; RUN: llvm-structurize -S -passes='default<O2>' %s | FileCheck %s --check-prefix=OPTIMIZED
; RUN: llvm-structurize -S -passes='default<O3>' %s | FileCheck %s --check-prefix=OPTIMIZED

; LLVM's optimizer promotes the local variable at each level above 0.

; O0: alloca i32
; OPTIMIZED-NOT: alloca
; OPTIMIZED: ret i32 %a

define i32 @copy(i32 %a, i32 %b) {
entry:
  %slot = alloca i32
  store i32 %a, ptr %slot
  %value = load i32, ptr %slot
  ret i32 %value
}
