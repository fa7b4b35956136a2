; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -split-input-file -p mergereturn %s | FileCheck %s

; The parts are separate modules, so a name may come twice.

define i32 @f(i1 %c) {
; CHECK:       define i32 @f(i1 %c) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %one, label %two
; CHECK-NEXT:  one:
; CHECK-NEXT:    br label %UnifiedReturnBlock
; CHECK-NEXT:  two:
; CHECK-NEXT:    br label %UnifiedReturnBlock
; CHECK:       UnifiedReturnBlock:
; CHECK-NEXT:    %merged = phi i32 [ 1, %one ], [ 2, %two ]
; CHECK-NEXT:    ret i32 %merged
; CHECK-NEXT:  }
entry:
  br i1 %c, label %one, label %two
one:
  ret i32 1
two:
  ret i32 2
}

; -----

define i32 @f(i1 %c) {
; CHECK:       define i32 @f(i1 %c) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %r = zext i1 %c to i32
; CHECK-NEXT:    ret i32 %r
; CHECK-NEXT:  }
entry:
  %r = zext i1 %c to i32
  ret i32 %r
}
