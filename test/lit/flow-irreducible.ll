; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='structurizecfg' %s | FileCheck %s

; A cycle with two entries needs no pass before it.

declare void @emit(i32)

define i32 @two_ways_in(i32 %a, i32 %b) {
; CHECK-LABEL: define i32 @two_ways_in(i32 %a, i32 %b) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %n = and i32 %b, 7
; CHECK-NEXT:    %odd = trunc i32 %a to i1
; CHECK-NEXT:    %not = xor i1 %odd, true
; CHECK-NEXT:    br label %irr.hub
; CHECK:       irr.hub:
; CHECK-NEXT:    %flag = phi i1 [ %not, %entry ], [ true, %Flow1 ]
; CHECK-NEXT:    %merged = phi i32 [ %n, %entry ], [ %l, %Flow1 ]
; CHECK-NEXT:    br i1 %flag, label %right, label %Flow
; CHECK-NEXT:  right:
; CHECK-NEXT:    %r = phi i32 [ %merged, %irr.hub ]
; CHECK-NEXT:    %less = sub i32 %r, 1
; CHECK-NEXT:    %more = icmp sgt i32 %less, 0
; CHECK-NEXT:    br label %Flow
; CHECK:       Flow:
; CHECK-NEXT:    %flag1 = phi i1 [ true, %irr.hub ], [ %more, %right ]
; CHECK-NEXT:    %l = phi i32 [ %merged, %irr.hub ], [ %less, %right ]
; CHECK-NEXT:    br i1 %flag1, label %left, label %Flow1
; CHECK-NEXT:  left:
; CHECK-NEXT:    call void @emit(i32 %l)
; CHECK-NEXT:    br label %Flow1
; CHECK:       Flow1:
; CHECK-NEXT:    %flag2 = phi i1 [ true, %Flow ], [ false, %left ]
; CHECK-NEXT:    br i1 %flag2, label %done, label %irr.hub
; CHECK-NEXT:  done:
; CHECK-NEXT:    ret i32 %l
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
