; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes=merge-ifs %s | FileCheck %s

; The second arm follows the first, and reads its value without the phi.

declare void @emit(i32)

define i32 @two_ifs(i32 %x) {
; CHECK-LABEL: define i32 @two_ifs(i32 %x) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %is_small = icmp ult i32 %x, 5
; CHECK-NEXT:    br i1 %is_small, label %first, label %end
; CHECK-NEXT:  first:
; CHECK-NEXT:    call void @emit(i32 1)
; CHECK-NEXT:    br label %second
; CHECK-NEXT:  second:
; CHECK-NEXT:    call void @emit(i32 7)
; CHECK-NEXT:    br label %end
; CHECK-NEXT:  end:
; CHECK-NEXT:    %y = phi i32 [ %x, %entry ], [ 7, %second ]
; CHECK-NEXT:    ret i32 %y
; CHECK-NEXT:  }
entry:
  %is_small = icmp ult i32 %x, 5
  br i1 %is_small, label %first, label %join
first:
  call void @emit(i32 1)
  br label %join
join:
  %y = phi i32 [ 7, %first ], [ %x, %entry ]
  br i1 %is_small, label %second, label %end
second:
  call void @emit(i32 %y)
  br label %end
end:
  ret i32 %y
}
