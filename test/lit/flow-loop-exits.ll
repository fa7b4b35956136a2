; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='structurizecfg' %s | FileCheck %s

; A loop with two exits leaves from its one latch.

declare void @emit(i32)

define i32 @search(i32 %a, i32 %b) {
; CHECK-LABEL: define i32 @search(i32 %a, i32 %b) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %last = and i32 %b, 7
; CHECK-NEXT:    br label %head
; CHECK-NEXT:  head:
; CHECK-NEXT:    %i = phi i32 [ 0, %entry ], [ %i.flow, %Flow ]
; CHECK-NEXT:    %hit = icmp ne i32 %i, %a
; CHECK-NEXT:    br i1 %hit, label %step, label %Flow
; CHECK-NEXT:  step:
; CHECK-NEXT:    %next = add i32 %i, 1
; CHECK-NEXT:    %more = icmp uge i32 %i, %last
; CHECK-NEXT:    br label %Flow
; CHECK:       Flow:
; CHECK-NEXT:    %i.flow = phi i32 [ undef, %head ], [ %next, %step ]
; CHECK-NEXT:    %flag = phi i1 [ true, %head ], [ %more, %step ]
; CHECK-NEXT:    %flag1 = phi i1 [ true, %head ], [ false, %step ]
; CHECK-NEXT:    br i1 %flag, label %Flow1, label %head
; CHECK:       Flow1:
; CHECK-NEXT:    br i1 %flag1, label %found, label %done
; CHECK-NEXT:  found:
; CHECK-NEXT:    call void @emit(i32 %i)
; CHECK-NEXT:    br label %done
; CHECK-NEXT:  done:
; CHECK-NEXT:    %r = phi i32 [ -1, %Flow1 ], [ %i, %found ]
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
