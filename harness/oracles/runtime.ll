; The runtime of harness/oracles/jit.py. Every early termination longjmps to harness.call.

@trace = global [65536 x i32] zeroinitializer
@trace.length = global i32 0
@harness.max_effects = global i32 0
@harness.remaining_steps = global i64 0
@harness.result = global i32 0
@resume = internal global [128 x i64] zeroinitializer, align 16

declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn

define void @emit(i32 %value) {
  %length = load i32, ptr @trace.length
  %index = and i32 %length, 65535
  %slot = getelementptr i32, ptr @trace, i32 %index
  store i32 %value, ptr %slot
  %new.length = add i32 %length, 1
  store i32 %new.length, ptr @trace.length
  ret void
}

; A sum over a wave of one lane. It is traced, so that a lost or repeated call is detected.
define i32 @wave(i32 %value) {
  call void @emit(i32 %value)
  ret i32 %value
}

define void @harness.step() {
  %remaining = load i64, ptr @harness.remaining_steps
  %decremented = sub i64 %remaining, 1
  store i64 %decremented, ptr @harness.remaining_steps
  %at.step.limit = icmp eq i64 %remaining, 0
  %length = load i32, ptr @trace.length
  %max.effects = load i32, ptr @harness.max_effects
  %at.effect.limit = icmp uge i32 %length, %max.effects
  %done = or i1 %at.step.limit, %at.effect.limit
  br i1 %done, label %stop, label %go
stop:
  call void @_longjmp(ptr @resume, i32 1)
  unreachable
go:
  ret void
}

define void @harness.trap() {
  call void @_longjmp(ptr @resume, i32 2)
  unreachable
}

; Returns 0 if the function returned, 1 if it was stopped, and 2 if it reached `unreachable`.
define i32 @harness.call(ptr %function, i32 %a, i32 %b, i32 %c) {
  store i32 0, ptr @trace.length
  %status = call i32 @_setjmp(ptr @resume) returns_twice
  %first = icmp eq i32 %status, 0
  br i1 %first, label %run, label %stopped
run:
  %result = call i32 %function(i32 %a, i32 %b, i32 %c)
  store i32 %result, ptr @harness.result
  ret i32 0
stopped:
  ret i32 %status
}
