; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='separate-joins<constants=2>' %s | FileCheck %s

; The header and the join share two large constants.

declare void @emit(i32)

define i32 @shared(i32 %x, i32 %y) {
; CHECK-LABEL: define i32 @shared(i32 %x, i32 %y) {
; CHECK-NEXT:  head:
; CHECK-NEXT:    %scaled = mul i32 %x, 1000
; CHECK-NEXT:    %small = icmp ult i32 %scaled, 5000
; CHECK-NEXT:    br i1 %small, label %arm, label %Flow
; CHECK-NEXT:  arm:
; CHECK-NEXT:    call void @emit(i32 %y)
; CHECK-NEXT:    br label %Flow
; CHECK:       Flow:
; CHECK-NEXT:    %merged = phi i32 [ %x, %head ], [ %y, %arm ]
; CHECK-NEXT:    br label %join
; CHECK-NEXT:  join:
; CHECK-NEXT:    %chosen = phi i32 [ %merged, %Flow ]
; CHECK-NEXT:    %again = mul i32 %chosen, 1000
; CHECK-NEXT:    %r = add i32 %again, 5000
; CHECK-NEXT:    ret i32 %r
; CHECK-NEXT:  }
head:
  %scaled = mul i32 %x, 1000
  %small = icmp ult i32 %scaled, 5000
  br i1 %small, label %arm, label %join
arm:
  call void @emit(i32 %y)
  br label %join
join:
  %chosen = phi i32 [ %x, %head ], [ %y, %arm ]
  %again = mul i32 %chosen, 1000
  %r = add i32 %again, 5000
  ret i32 %r
}
