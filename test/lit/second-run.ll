; RUN: llvm-structurize -S -p structurizecfg %s -o %t.ll
; RUN: llvm-structurize -S -p 'verify<flow>,structurizecfg' %t.ll | diff - %t.ll
; RUN: llvm-structurize -S -p scopenested %s -o %t.ll
; RUN: llvm-structurize -S -p 'verify<scopenest>,scopenested' %t.ll | diff - %t.ll
; RUN: llvm-structurize -S -p spirv-structurizer %s -o %t.ll
; RUN: llvm-structurize -S -p 'verify<spirv>,spirv-structurizer' %t.ll | diff - %t.ll
; RUN: llvm-structurize -S -p structurize-regions %s -o %t.ll
; RUN: llvm-structurize -S -p 'verify<regions>,structurize-regions' %t.ll | diff - %t.ll

; Each form's verifier accepts its pass's output, which a second run does not change.

declare void @emit(i32)

define i32 @two_ways_in(i32 %a, i32 %b) {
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
