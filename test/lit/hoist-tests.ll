; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes=hoist-tests %s | FileCheck %s

; The second test moves up beside the first.

declare void @emit(i32)

define i32 @row(i32 %key) {
; CHECK-LABEL: define i32 @row(i32 %key) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %first = icmp eq i32 %key, 1
; CHECK-NEXT:    %second = icmp eq i32 %key, 2
; CHECK-NEXT:    br i1 %first, label %one, label %join
; CHECK-NEXT:  one:
; CHECK-NEXT:    call void @emit(i32 1)
; CHECK-NEXT:    br label %join
; CHECK-NEXT:  join:
; CHECK-NEXT:    br i1 %second, label %two, label %end
; CHECK-NEXT:  two:
; CHECK-NEXT:    call void @emit(i32 2)
; CHECK-NEXT:    br label %end
; CHECK-NEXT:  end:
; CHECK-NEXT:    ret i32 %key
; CHECK-NEXT:  }
entry:
  %first = icmp eq i32 %key, 1
  br i1 %first, label %one, label %join
one:
  call void @emit(i32 1)
  br label %join
join:
  %second = icmp eq i32 %key, 2
  br i1 %second, label %two, label %end
two:
  call void @emit(i32 2)
  br label %end
end:
  ret i32 %key
}
