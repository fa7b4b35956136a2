; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='scopenested' %s | FileCheck %s

; The switch stays, and its fall-through is predicated, since a call may not be cloned.

declare void @emit(i32)

define i32 @choose(i32 %a) {
; CHECK-LABEL: define i32 @choose(i32 %a) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    switch i32 %a, label %done.copy [
; CHECK-NEXT:      i32 1, label %low
; CHECK-NEXT:      i32 2, label %low
; CHECK-NEXT:      i32 5, label %dx.EndSwitchScope
; CHECK-NEXT:    ], !dx.BranchKind !0
; CHECK:       done.copy:
; CHECK-NEXT:    ret i32 0
; CHECK-NEXT:  low:
; CHECK-NEXT:    call void @emit(i32 1)
; CHECK-NEXT:    br label %dx.SwitchBreak
; CHECK:       dx.SwitchBreak:
; CHECK-NEXT:    br label %dx.EndSwitchScope, !dx.BranchKind !2
; CHECK:       dx.EndSwitchScope:
; CHECK-NEXT:    br label %high, !dx.BranchKind !1
; CHECK-NEXT:  high:
; CHECK-NEXT:    call void @emit(i32 2)
; CHECK-NEXT:    br label %done
; CHECK-NEXT:  done:
; CHECK-NEXT:    %r = phi i32 [ 1, %high ]
; CHECK-NEXT:    ret i32 1
; CHECK-NEXT:  }
; CHECK:       !0 = !{i32 4}
; CHECK-NEXT:  !1 = !{i32 5}
; CHECK-NEXT:  !2 = !{i32 7}
entry:
  switch i32 %a, label %done [
    i32 1, label %low
    i32 2, label %low
    i32 5, label %high
  ]
low:
  call void @emit(i32 1)
  br label %high
high:
  call void @emit(i32 2)
  br label %done
done:
  %r = phi i32 [ 0, %entry ], [ 1, %high ]
  ret i32 %r
}
