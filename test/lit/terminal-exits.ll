; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='terminal-exits' %s | FileCheck %s

; Each early exit gets its own return.

declare void @emit(i32)

define i32 @guards(i1 %c, i1 %d) {
; CHECK-LABEL: define i32 @guards(i1 %c, i1 %d) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %fail.copy, label %next
; CHECK-NEXT:  next:
; CHECK-NEXT:    call void @emit(i32 1)
; CHECK-NEXT:    br i1 %d, label %fail, label %work
; CHECK-NEXT:  work:
; CHECK-NEXT:    call void @emit(i32 2)
; CHECK-NEXT:    ret i32 0
; CHECK-NEXT:  fail:
; CHECK-NEXT:    ret i32 -1
; CHECK:       fail.copy:
; CHECK-NEXT:    ret i32 -1
; CHECK-NEXT:  }
entry:
  br i1 %c, label %fail, label %next
next:
  call void @emit(i32 1)
  br i1 %d, label %fail, label %work
work:
  call void @emit(i32 2)
  ret i32 0
fail:
  ret i32 -1
}
