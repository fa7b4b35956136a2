; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='fix-irreducible' %s | FileCheck %s

; Both entries go through one header.

declare void @emit(i32)

define i32 @two_ways_in(i32 %a, i32 %b) {
; CHECK-LABEL: define i32 @two_ways_in(i32 %a, i32 %b) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %n = and i32 %b, 7
; CHECK-NEXT:    %odd = trunc i32 %a to i1
; CHECK-NEXT:    br i1 %odd, label %irr.hub, label %edge
; CHECK-NEXT:  left:
; CHECK-NEXT:    %l = phi i32 [ %merged, %irr.hub ], [ %less, %right ]
; CHECK-NEXT:    call void @emit(i32 %l)
; CHECK-NEXT:    br label %irr.hub
; CHECK:       irr.hub:
; CHECK-NEXT:    %flag = phi i1 [ false, %entry ], [ true, %left ], [ true, %edge ]
; CHECK-NEXT:    %merged = phi i32 [ %n, %entry ], [ %l, %left ], [ %n, %edge ]
; CHECK-NEXT:    br i1 %flag, label %right, label %left
; CHECK-NEXT:  right:
; CHECK-NEXT:    %r = phi i32 [ %merged, %irr.hub ]
; CHECK-NEXT:    %less = sub i32 %r, 1
; CHECK-NEXT:    %more = icmp sgt i32 %less, 0
; CHECK-NEXT:    br i1 %more, label %left, label %done
; CHECK-NEXT:  done:
; CHECK-NEXT:    ret i32 %less
; CHECK:       edge:
; CHECK-NEXT:    br label %irr.hub
; CHECK-NEXT:  }
entry:
  %n = and i32 %b, 7
  %odd = trunc i32 %a to i1
  br i1 %odd, label %left, label %right
left:
  %l = phi i32 [ %n, %entry ], [ %less, %right ]
  call void @emit(i32 %l)
  br label %right
right:
  %r = phi i32 [ %n, %entry ], [ %l, %left ]
  %less = sub i32 %r, 1
  %more = icmp sgt i32 %less, 0
  br i1 %more, label %left, label %done
done:
  ret i32 %less
}
