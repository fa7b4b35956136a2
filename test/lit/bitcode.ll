; RUN: llvm-structurize %s -o %t.bc
; RUN: llvm-structurize -S -passes='verify<flow>' < %t.bc | FileCheck %s

; Bitcode goes out and comes in again, with the original names.

declare void @emit(i32)

define i32 @pick(i1 %c) {
; CHECK-LABEL: define i32 @pick(i1 %c)
; CHECK:       Flow:
; CHECK:       join:
entry:
  br i1 %c, label %then, label %else
then:
  call void @emit(i32 1)
  br label %join
else:
  call void @emit(i32 2)
  br label %join
join:
  %r = phi i32 [ 10, %then ], [ 20, %else ]
  ret i32 %r
}
