; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes=if-convert %s | FileCheck %s

; The inner if becomes a select, and then the outer one does.

define i32 @clamp(i32 %x, i32 %limit) {
; CHECK-LABEL: define i32 @clamp(i32 %x, i32 %limit) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %is_positive = icmp sgt i32 %x, 0
; CHECK-NEXT:    %is_large = icmp sgt i32 %x, %limit
; CHECK-NEXT:    %half = lshr i32 %limit, 1
; CHECK-NEXT:    %limited.select = select i1 %is_large, i32 %half, i32 %x
; CHECK-NEXT:    %result.select = select i1 %is_positive, i32 %limited.select, i32 0
; CHECK-NEXT:    ret i32 %result.select
; CHECK-NEXT:  }
entry:
  %is_positive = icmp sgt i32 %x, 0
  br i1 %is_positive, label %positive, label %end
positive:
  %is_large = icmp sgt i32 %x, %limit
  br i1 %is_large, label %large, label %join
large:
  %half = lshr i32 %limit, 1
  br label %join
join:
  %limited = phi i32 [ %half, %large ], [ %x, %positive ]
  br label %end
end:
  %result = phi i32 [ %limited, %join ], [ 0, %entry ]
  ret i32 %result
}
