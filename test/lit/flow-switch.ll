; RUN: llvm-structurize -S %s | FileCheck %s

; The default pass leaves no switch.

declare void @emit(i32)

define i32 @choose(i32 %a) {
; CHECK-LABEL: @choose(
; CHECK-NOT:   switch
; CHECK:       ret i32
; CHECK-NOT:   switch
entry:
  switch i32 %a, label %done [
    i32 1, label %low
    i32 2, label %low
    i32 5, label %high
  ]
low:
  call void @emit(i32 1)
  br label %high
high:
  call void @emit(i32 2)
  br label %done
done:
  %r = phi i32 [ 0, %entry ], [ 1, %high ]
  ret i32 %r
}
