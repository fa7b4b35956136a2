; NOTE: llvm-structurize-update-checks writes the lines of JUMPS PLAIN
; RUN: llvm-structurize -disable-output -passes='print<regions>' %s 2>&1 | FileCheck %s --check-prefix=PLAIN
; RUN: llvm-structurize -disable-output -passes='print<regions;jumps>' %s 2>&1 | FileCheck %s --check-prefix=JUMPS

; The tree without jumps, and with them.

declare void @emit(i32)

define i32 @search(i32 %a, i32 %b) {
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
; PLAIN:       function @search(i32 %a, i32 %b) {
; PLAIN-NEXT:    entry:
; PLAIN-NEXT:      %last = and i32 %b, 7
; PLAIN-NEXT:    i1 %flag1, i32 %i.out = loop (i32 %i = 0) {  ; reads %a, %last
; PLAIN-NEXT:      head:
; PLAIN-NEXT:        %hit = icmp eq i32 %i, %a
; PLAIN-NEXT:      i32 %i.flow, i1 %flag = if %hit {  ; reads %hit, %i, %last
; PLAIN-NEXT:        yield %i, true
; PLAIN-NEXT:      } else {
; PLAIN-NEXT:        step:
; PLAIN-NEXT:          %next = add i32 %i, 1
; PLAIN-NEXT:          %more = icmp uge i32 %i, %last
; PLAIN-NEXT:        yield %next, %more
; PLAIN-NEXT:      }
; PLAIN-NEXT:      repeat %i.flow until %flag, then yield %hit, %i.flow
; PLAIN-NEXT:    }
; PLAIN-NEXT:    i32 %r = if %flag1 {  ; reads %flag1, %i.out
; PLAIN-NEXT:      found:
; PLAIN-NEXT:        call void @emit(i32 %i.out)
; PLAIN-NEXT:      yield %i.out
; PLAIN-NEXT:    } else {
; PLAIN-NEXT:      yield -1
; PLAIN-NEXT:    }
; PLAIN-NEXT:    done:
; PLAIN-NEXT:    return %r
; PLAIN-NEXT:  }
; JUMPS:       function @search(i32 %a, i32 %b) {
; JUMPS-NEXT:    entry:
; JUMPS-NEXT:      %last = and i32 %b, 7
; JUMPS-NEXT:    i1 %flag, i32 %i.out = loop (i32 %i = 0) {  ; reads %a, %last
; JUMPS-NEXT:      head:
; JUMPS-NEXT:        %hit = icmp eq i32 %i, %a
; JUMPS-NEXT:      if %hit {  ; reads %hit, %i
; JUMPS-NEXT:        break true, %i
; JUMPS-NEXT:      }
; JUMPS-NEXT:      step:
; JUMPS-NEXT:        %next = add i32 %i, 1
; JUMPS-NEXT:        %more = icmp ult i32 %i, %last
; JUMPS-NEXT:      if %more {  ; reads %more
; JUMPS-NEXT:      } else {
; JUMPS-NEXT:        break false, _
; JUMPS-NEXT:      }
; JUMPS-NEXT:      continue %next
; JUMPS-NEXT:    }
; JUMPS-NEXT:    if %flag {  ; reads %flag, %i.out
; JUMPS-NEXT:      found:
; JUMPS-NEXT:        call void @emit(i32 %i.out)
; JUMPS-NEXT:      return %i.out
; JUMPS-NEXT:    }
; JUMPS-NEXT:    done:
; JUMPS-NEXT:      %r = -1
; JUMPS-NEXT:    return -1
; JUMPS-NEXT:  }
