; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes=raise-switch %s | FileCheck %s

; The lowest and the highest values go to different blocks, so the lowest are clamped.

declare void @emit(i32)

define i32 @tree(i32 %x) {
; CHECK-LABEL: define i32 @tree(i32 %x) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %low = icmp slt i32 %x, 2
; CHECK-NEXT:    %x.below = icmp slt i32 %x, 0
; CHECK-NEXT:    %x.key = select i1 %x.below, i32 0, i32 %x
; CHECK-NEXT:    switch i32 %x.key, label %join [
; CHECK-NEXT:      i32 0, label %edge
; CHECK-NEXT:      i32 1, label %one
; CHECK-NEXT:      i32 2, label %two
; CHECK-NEXT:    ]
; CHECK-NEXT:  one:
; CHECK-NEXT:    call void @emit(i32 1)
; CHECK-NEXT:    br label %join
; CHECK-NEXT:  two:
; CHECK-NEXT:    call void @emit(i32 2)
; CHECK-NEXT:    br label %join
; CHECK-NEXT:  join:
; CHECK-NEXT:    %r = phi i32 [ 3, %entry ], [ 1, %one ], [ 2, %two ], [ 0, %edge ]
; CHECK-NEXT:    ret i32 %r
; CHECK:       edge:
; CHECK-NEXT:    br label %join
; CHECK-NEXT:  }
entry:
  %low = icmp slt i32 %x, 2
  br i1 %low, label %left, label %right
left:
  %is.one = icmp eq i32 %x, 1
  br i1 %is.one, label %one, label %join
right:
  %is.two = icmp slt i32 %x, 3
  br i1 %is.two, label %two, label %join
one:
  call void @emit(i32 1)
  br label %join
two:
  call void @emit(i32 2)
  br label %join
join:
  %r = phi i32 [ 0, %left ], [ 1, %one ], [ 2, %two ], [ 3, %right ]
  ret i32 %r
}
