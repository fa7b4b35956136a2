; NOTE: llvm-structurize-update-checks writes the lines of DUMP STATS
; RUN: llvm-structurize -disable-output -p mergereturn -stats %s 2>&1 | FileCheck %s --check-prefix=STATS
; RUN: llvm-structurize -disable-output -p mergereturn,verify -print-after-all %s 2>&1 | FileCheck %s --check-prefix=DUMP
; RUN: llvm-structurize -disable-output -p mergereturn -time-passes %s 2>&1 | FileCheck %s --check-prefix=TIMES

; The options that report on a run.

; TIMES: {{[0-9.]+}} s mergereturn
; TIMES: {{[0-9.]+}} s Total

declare void @emit(i32)

define i32 @guards(i1 %c, i1 %d) {
; DUMP:       ; *** IR Dump After mergereturn on guards ***
; DUMP:       define i32 @guards(i1 %c, i1 %d) {
; DUMP-NEXT:  entry:
; DUMP-NEXT:    br i1 %c, label %fail, label %next
; DUMP-NEXT:  next:
; DUMP-NEXT:    call void @emit(i32 1)
; DUMP-NEXT:    br i1 %d, label %fail, label %work
; DUMP-NEXT:  work:
; DUMP-NEXT:    call void @emit(i32 2)
; DUMP-NEXT:    br label %UnifiedReturnBlock
; DUMP-NEXT:  fail:
; DUMP-NEXT:    br label %UnifiedReturnBlock
; DUMP:       UnifiedReturnBlock:
; DUMP-NEXT:    %merged = phi i32 [ 0, %work ], [ -1, %fail ]
; DUMP-NEXT:    ret i32 %merged
; DUMP-NEXT:  }
; DUMP-NEXT:  ; *** IR Dump After verify on guards ***
; DUMP:       define i32 @guards(i1 %c, i1 %d) {
; DUMP-NEXT:  entry:
; DUMP-NEXT:    br i1 %c, label %fail, label %next
; DUMP-NEXT:  next:
; DUMP-NEXT:    call void @emit(i32 1)
; DUMP-NEXT:    br i1 %d, label %fail, label %work
; DUMP-NEXT:  work:
; DUMP-NEXT:    call void @emit(i32 2)
; DUMP-NEXT:    br label %UnifiedReturnBlock
; DUMP-NEXT:  fail:
; DUMP-NEXT:    br label %UnifiedReturnBlock
; DUMP:       UnifiedReturnBlock:
; DUMP-NEXT:    %merged = phi i32 [ 0, %work ], [ -1, %fail ]
; DUMP-NEXT:    ret i32 %merged
; DUMP-NEXT:  }
entry:
  br i1 %c, label %fail, label %next
next:
  call void @emit(i32 1)
  br i1 %d, label %fail, label %work
work:
  call void @emit(i32 2)
  ret i32 0
fail:
  ret i32 -1
}
; STATS:              1 mergereturn - functions changed
; STATS-NEXT:         1 mergereturn - blocks added
; STATS-NEXT:         1 mergereturn - phis added
; STATS-NEXT:         2 mergereturn - instructions added
