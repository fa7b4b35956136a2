; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='structurize-regions' %s | FileCheck %s

; There is one return, and values leave a selection construct through its merge block.

declare void @emit(i32)

define i32 @guards(i1 %c, i1 %d) {
; CHECK-LABEL: define i32 @guards(i1 %c, i1 %d) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %merge1, label %next
; CHECK-NEXT:  next:
; CHECK-NEXT:    call void @emit(i32 1)
; CHECK-NEXT:    br i1 %d, label %merge, label %work
; CHECK-NEXT:  work:
; CHECK-NEXT:    call void @emit(i32 2)
; CHECK-NEXT:    br label %merge
; CHECK:       merge:
; CHECK-NEXT:    br label %merge1
; CHECK:       merge1:
; CHECK-NEXT:    %flag = phi i1 [ true, %entry ], [ %d, %merge ]
; CHECK-NEXT:    br i1 %flag, label %fail, label %UnifiedReturnBlock
; CHECK-NEXT:  fail:
; CHECK-NEXT:    br label %UnifiedReturnBlock
; CHECK:       UnifiedReturnBlock:
; CHECK-NEXT:    %merged = phi i32 [ 0, %merge1 ], [ -1, %fail ]
; CHECK-NEXT:    ret i32 %merged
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
