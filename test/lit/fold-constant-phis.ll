; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes=fold-constant-phis %s | FileCheck %s

; %t is always true, and so is %x, which reads it.

define i32 @always(i32 %a, i32 %b) {
; CHECK-LABEL: define i32 @always(i32 %a, i32 %b) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br label %loop
; CHECK-NEXT:  loop:
; CHECK-NEXT:    %i = phi i32 [ 0, %entry ], [ %next, %loop ]
; CHECK-NEXT:    %t = phi i1 [ true, %entry ], [ true, %loop ]
; CHECK-NEXT:    %c = icmp ult i32 %a, %b
; CHECK-NEXT:    %x = or i1 %c, true
; CHECK-NEXT:    %next = add i32 %i, 1
; CHECK-NEXT:    %more = icmp ult i32 %next, 3
; CHECK-NEXT:    br i1 %more, label %loop, label %end
; CHECK-NEXT:  end:
; CHECK-NEXT:    %r = zext i1 %x to i32
; CHECK-NEXT:    ret i32 %r
; CHECK-NEXT:  }
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %t = phi i1 [ true, %entry ], [ %x, %loop ]
  %c = icmp ult i32 %a, %b
  %x = or i1 %c, %t
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %loop, label %end
end:
  %r = zext i1 %x to i32
  ret i32 %r
}
