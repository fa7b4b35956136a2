; NOTE: llvm-structurize-update-checks writes the lines of CLONE ROUTE
; RUN: llvm-structurize -S -verify-each -passes='scopenested<no-terminal-exits;clone-budget=100>' %s | FileCheck %s --check-prefix=CLONE
; RUN: llvm-structurize -S -verify-each -passes='scopenested<no-terminal-exits;clone-budget=0>' %s | FileCheck %s --check-prefix=ROUTE

; A block that two constructs enter is cloned or predicated.

declare void @emit(i32)

define i32 @either(i1 %c, i1 %d) {
; CLONE-LABEL: define i32 @either(i1 %c, i1 %d) {
; CLONE-NEXT:  entry:
; CLONE-NEXT:    br i1 %c, label %shared.copy, label %second, !dx.BranchKind !0
; CLONE:       shared.copy:
; CLONE-NEXT:    br label %dx.EndIfScope.1
; CLONE-NEXT:  second:
; CLONE-NEXT:    call void @emit(i32 1)
; CLONE-NEXT:    br i1 %d, label %shared, label %dx.EndIfScope, !dx.BranchKind !0
; CLONE-NEXT:  shared:
; CLONE-NEXT:    %v = phi i32 [ 4, %second ]
; CLONE-NEXT:    br label %dx.EndIfScope
; CLONE:       dx.EndIfScope:
; CLONE-NEXT:    %r.flow = phi i32 [ 0, %second ], [ 4, %shared ]
; CLONE-NEXT:    br label %dx.EndIfScope.1, !dx.BranchKind !1
; CLONE:       dx.EndIfScope.1:
; CLONE-NEXT:    %r = phi i32 [ 3, %shared.copy ], [ %r.flow, %dx.EndIfScope ]
; CLONE-NEXT:    br label %join, !dx.BranchKind !1
; CLONE-NEXT:  join:
; CLONE-NEXT:    call void @emit(i32 %r)
; CLONE-NEXT:    ret i32 %r
; CLONE-NEXT:  }
; CLONE:       !0 = !{i32 1}
; CLONE-NEXT:  !1 = !{i32 2}
; ROUTE-LABEL: define i32 @either(i1 %c, i1 %d) {
; ROUTE-NEXT:  entry:
; ROUTE-NEXT:    br i1 %c, label %dx.EndIfScope, label %second, !dx.BranchKind !0
; ROUTE-NEXT:  second:
; ROUTE-NEXT:    call void @emit(i32 1)
; ROUTE-NEXT:    br label %dx.EndIfScope
; ROUTE:       dx.EndIfScope:
; ROUTE-NEXT:    %flag = phi i1 [ true, %entry ], [ %d, %second ]
; ROUTE-NEXT:    %v = phi i32 [ 3, %entry ], [ 4, %second ]
; ROUTE-NEXT:    br label %dx.Block, !dx.BranchKind !1
; ROUTE:       dx.Block:
; ROUTE-NEXT:    br i1 %flag, label %shared, label %dx.EndIfScope.1, !dx.BranchKind !0
; ROUTE-NEXT:  shared:
; ROUTE-NEXT:    br label %dx.EndIfScope.1
; ROUTE:       dx.EndIfScope.1:
; ROUTE-NEXT:    %r = phi i32 [ 0, %dx.Block ], [ %v, %shared ]
; ROUTE-NEXT:    br label %join, !dx.BranchKind !1
; ROUTE-NEXT:  join:
; ROUTE-NEXT:    call void @emit(i32 %r)
; ROUTE-NEXT:    ret i32 %r
; ROUTE-NEXT:  }
; ROUTE:       !0 = !{i32 1}
; ROUTE-NEXT:  !1 = !{i32 2}
entry:
  br i1 %c, label %shared, label %second
second:
  call void @emit(i32 1)
  br i1 %d, label %shared, label %join
shared:
  %v = phi i32 [ 3, %entry ], [ 4, %second ]
  br label %join
join:
  %r = phi i32 [ %v, %shared ], [ 0, %second ]
  call void @emit(i32 %r)
  ret i32 %r
}
