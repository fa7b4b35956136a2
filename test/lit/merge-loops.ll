; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='merge-loops<always>' %s | FileCheck %s

; Both back edges lead to one hub. %i, which the inner loop does not change, gets a phi there.

declare void @emit(i32)

define i32 @nest(i32 %x) {
; CHECK-LABEL: define i32 @nest(i32 %x) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %count = and i32 %x, 3
; CHECK-NEXT:    br label %merged.entry1
; CHECK:       merged.entry1:
; CHECK-NEXT:    br label %merged.loop
; CHECK:       merged.loop:
; CHECK-NEXT:    %flag = phi i1 [ true, %merged.entry1 ], [ false, %inner ], [ true, %latch ]
; CHECK-NEXT:    %merged2 = phi i32 [ 0, %merged.entry1 ], [ %i.out, %inner ], [ %i.next, %latch ]
; CHECK-NEXT:    %merged3 = phi i32 [ undef, %merged.entry1 ], [ %j.next, %inner ], [ undef, %latch ]
; CHECK-NEXT:    br i1 %flag, label %outer, label %inner, !prof !0
; CHECK-NEXT:  outer:
; CHECK-NEXT:    %i = phi i32 [ %merged2, %merged.loop ]
; CHECK-NEXT:    br label %inner
; CHECK-NEXT:  inner:
; CHECK-NEXT:    %j = phi i32 [ %merged3, %merged.loop ], [ 0, %outer ]
; CHECK-NEXT:    %i.out = phi i32 [ %merged2, %merged.loop ], [ %i, %outer ]
; CHECK-NEXT:    call void @emit(i32 %j)
; CHECK-NEXT:    %j.next = add i32 %j, 1
; CHECK-NEXT:    %is_inner_done = icmp eq i32 %j, %count
; CHECK-NEXT:    br i1 %is_inner_done, label %latch, label %merged.loop
; CHECK-NEXT:  latch:
; CHECK-NEXT:    %i.next = add i32 %i.out, 1
; CHECK-NEXT:    %is_outer_done = icmp eq i32 %i.next, 4
; CHECK-NEXT:    br i1 %is_outer_done, label %exit, label %merged.loop
; CHECK-NEXT:  exit:
; CHECK-NEXT:    ret i32 %j
; CHECK-NEXT:  }
; CHECK:       !0 = !{!"branch_weights", i32 31, i32 1}
entry:
  %count = and i32 %x, 3
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  call void @emit(i32 %j)
  %j.next = add i32 %j, 1
  %is_inner_done = icmp eq i32 %j, %count
  br i1 %is_inner_done, label %latch, label %inner
latch:
  %i.next = add i32 %i, 1
  %is_outer_done = icmp eq i32 %i.next, 4
  br i1 %is_outer_done, label %exit, label %outer
exit:
  ret i32 %j
}
