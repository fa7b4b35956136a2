; NOTE: llvm-structurize-update-checks writes the lines of FLOW REGIONS SCOPENEST SPIRV
; RUN: not llvm-structurize -disable-output -passes='verify<flow>' %s 2>&1 | FileCheck %s --check-prefix=FLOW
; RUN: not llvm-structurize -disable-output -passes='verify<scopenest>' %s 2>&1 | FileCheck %s --check-prefix=SCOPENEST
; RUN: not llvm-structurize -disable-output -passes='verify<spirv>' %s 2>&1 | FileCheck %s --check-prefix=SPIRV
; RUN: not llvm-structurize -disable-output -passes='verify<regions>' %s 2>&1 | FileCheck %s --check-prefix=REGIONS

; Each verifier names the offending block.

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
; FLOW:       llvm-structurize: {{.*}}/verifiers-reject.ll:{{[0-9]+}}:3: error: in function @two_ways_in: not in Flow form: block %right has a back edge to %left that is not a latch's false edge
; FLOW-NEXT:    br i1 %more, label %left, label %done
; FLOW-NEXT:    ^
; SCOPENEST:       llvm-structurize: {{.*}}/verifiers-reject.ll:{{[0-9]+}}:3: error: in function @two_ways_in: not in scope-nested form: block %entry ends in 'br' and has no dx.BranchKind
; SCOPENEST-NEXT:    br i1 %odd, label %left, label %right
; SCOPENEST-NEXT:    ^
; SPIRV:       llvm-structurize: {{.*}}/verifiers-reject.ll:{{[0-9]+}}:3: error: in function @two_ways_in: not in SPIR-V form: block %right [back-edge] branches back to %left, which declares no loop
; SPIRV-NEXT:    br i1 %more, label %left, label %done
; SPIRV-NEXT:    ^
; REGIONS:       llvm-structurize: {{.*}}/verifiers-reject.ll:{{[0-9]+}}:3: error: in function @two_ways_in: not in regions form: block %left branches to %right, not its selection's merge
; REGIONS-NEXT:    br label %right
; REGIONS-NEXT:    ^
