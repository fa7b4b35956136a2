; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='unify-loop-exits' %s | FileCheck %s

; Both exits go through one block.

declare void @emit(i32)

define i32 @search(i32 %a, i32 %b) {
; CHECK-LABEL: define i32 @search(i32 %a, i32 %b) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %last = and i32 %b, 7
; CHECK-NEXT:    br label %head
; CHECK-NEXT:  head:
; CHECK-NEXT:    %i = phi i32 [ 0, %entry ], [ %next, %step ]
; CHECK-NEXT:    %hit = icmp eq i32 %i, %a
; CHECK-NEXT:    br i1 %hit, label %loop.exit, label %step
; CHECK-NEXT:  step:
; CHECK-NEXT:    %next = add i32 %i, 1
; CHECK-NEXT:    %more = icmp ult i32 %i, %last
; CHECK-NEXT:    br i1 %more, label %head, label %loop.exit
; CHECK:       loop.exit:
; CHECK-NEXT:    %flag = phi i1 [ true, %head ], [ false, %step ]
; CHECK-NEXT:    %merged = phi i32 [ undef, %head ], [ -1, %step ]
; CHECK-NEXT:    br i1 %flag, label %found, label %done
; CHECK-NEXT:  found:
; CHECK-NEXT:    call void @emit(i32 %i)
; CHECK-NEXT:    br label %done
; CHECK-NEXT:  done:
; CHECK-NEXT:    %r = phi i32 [ %merged, %loop.exit ], [ %i, %found ]
; CHECK-NEXT:    ret i32 %r
; CHECK-NEXT:  }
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
