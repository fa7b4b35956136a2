; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='structurizecfg' %s | FileCheck %s

; An else becomes a second if, on a phi of its Flow block.

declare void @emit(i32)

define i32 @pick(i1 %c) {
; CHECK-LABEL: define i32 @pick(i1 %c) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %then, label %Flow
; CHECK-NEXT:  then:
; CHECK-NEXT:    call void @emit(i32 1)
; CHECK-NEXT:    br label %Flow
; CHECK:       Flow:
; CHECK-NEXT:    %flag = phi i1 [ true, %entry ], [ false, %then ]
; CHECK-NEXT:    br i1 %flag, label %else, label %join
; CHECK-NEXT:  else:
; CHECK-NEXT:    call void @emit(i32 2)
; CHECK-NEXT:    br label %join
; CHECK-NEXT:  join:
; CHECK-NEXT:    %r = phi i32 [ 10, %Flow ], [ 20, %else ]
; CHECK-NEXT:    ret i32 %r
; CHECK-NEXT:  }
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
