; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='scopenested' %s | FileCheck %s

; Every break has a block and a kind of its own.

declare void @emit(i32)

define i32 @search(i32 %a, i32 %b) {
; CHECK-LABEL: define i32 @search(i32 %a, i32 %b) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %last = and i32 %b, 7
; CHECK-NEXT:    br label %head, !dx.BranchKind !2
; CHECK-NEXT:  head:
; CHECK-NEXT:    %i = phi i32 [ 0, %entry ], [ %next, %dx.LoopLatch ]
; CHECK-NEXT:    %hit = icmp eq i32 %i, %a
; CHECK-NEXT:    br i1 %hit, label %dx.LoopExitHelper, label %dx.EndIfScope, !dx.BranchKind !0
; CHECK:       dx.LoopExitHelper:
; CHECK-NEXT:    br label %dx.LoopExit, !dx.BranchKind !4
; CHECK:       dx.EndIfScope:
; CHECK-NEXT:    br label %step, !dx.BranchKind !1
; CHECK-NEXT:  step:
; CHECK-NEXT:    %next = add i32 %i, 1
; CHECK-NEXT:    %more = icmp ult i32 %i, %last
; CHECK-NEXT:    br i1 %more, label %dx.EndIfScope.1, label %dx.LoopExitHelper.1, !dx.BranchKind !0
; CHECK:       dx.LoopExitHelper.1:
; CHECK-NEXT:    br label %dx.LoopExit, !dx.BranchKind !4
; CHECK:       dx.EndIfScope.1:
; CHECK-NEXT:    br label %dx.LoopContinue, !dx.BranchKind !1
; CHECK:       dx.LoopContinue:
; CHECK-NEXT:    br label %dx.LoopLatch, !dx.BranchKind !5
; CHECK:       dx.LoopLatch:
; CHECK-NEXT:    br label %head, !dx.BranchKind !6
; CHECK:       dx.LoopExit:
; CHECK-NEXT:    %flag = phi i1 [ true, %dx.LoopExitHelper ], [ false, %dx.LoopExitHelper.1 ]
; CHECK-NEXT:    br label %dx.Block, !dx.BranchKind !3
; CHECK:       dx.Block:
; CHECK-NEXT:    br i1 %flag, label %found, label %dx.EndIfScope.2, !dx.BranchKind !0
; CHECK-NEXT:  found:
; CHECK-NEXT:    call void @emit(i32 %i)
; CHECK-NEXT:    ret i32 %i
; CHECK:       dx.EndIfScope.2:
; CHECK-NEXT:    br label %done, !dx.BranchKind !1
; CHECK-NEXT:  done:
; CHECK-NEXT:    %r = phi i32 [ -1, %dx.EndIfScope.2 ]
; CHECK-NEXT:    ret i32 -1
; CHECK-NEXT:  }
; CHECK:       !0 = !{i32 1}
; CHECK-NEXT:  !1 = !{i32 2}
; CHECK-NEXT:  !2 = !{i32 8}
; CHECK-NEXT:  !3 = !{i32 9}
; CHECK-NEXT:  !4 = !{i32 11}
; CHECK-NEXT:  !5 = !{i32 12}
; CHECK-NEXT:  !6 = !{i32 13}
entry:
  %last = and i32 %b, 7
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %step ]
  %hit = icmp eq i32 %i, %a
  br i1 %hit, label %found, label %step
step:
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %last
  br i1 %more, label %head, label %done
found:
  call void @emit(i32 %i)
  br label %done
done:
  %r = phi i32 [ %i, %found ], [ -1, %step ]
  ret i32 %r
}
