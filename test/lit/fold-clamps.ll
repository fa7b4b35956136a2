; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes=fold-clamps %s | FileCheck %s

; The compares test %x, and the clamp is removed.

define i1 @compared(i32 %x) {
; CHECK-LABEL: define i1 @compared(i32 %x) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %lowest = icmp sle i32 %x, 0
; CHECK-NEXT:    %third = icmp eq i32 %x, 2
; CHECK-NEXT:    br label %exit
; CHECK-NEXT:  exit:
; CHECK-NEXT:    %r = or i1 %lowest, %third
; CHECK-NEXT:    ret i1 %r
; CHECK-NEXT:  }
entry:
  %below = icmp slt i32 %x, 0
  %key = select i1 %below, i32 0, i32 %x
  %lowest = icmp eq i32 %key, 0
  %third = icmp eq i32 %key, 2
  br label %exit
exit:
  %r = or i1 %lowest, %third
  ret i1 %r
}
