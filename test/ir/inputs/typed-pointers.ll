; Values that are defined in a loop and used after it, in every operand position. The exit at the
; header takes their dominance away, so each needs a phi with the type written at its use.
%pair = type { i32, float }
%callback = type i32 (i32)*

declare i1 @more()
declare void @take(i8*, %pair*, ...)
declare void @bundle()

define i32 @f(i8* %p) {
entry:
  br label %head
head:
  %go = call i1 @more()
  br i1 %go, label %body, label %early
body:
  %fn = bitcast i8* %p to i32 (i32)*
  %procedure = bitcast i8* %p to void ()*
  %variadic = bitcast i8* %p to i32 (i8*, ...)*
  %maker = bitcast i8* %p to void (i32)* (%pair*, <2 x i32>)*
  %far = addrspacecast i8* %p to void (i32) addrspace(1)*
  %passed = bitcast i8* %p to i32 (i32)*
  %loaded = bitcast i8* %p to i32*
  %stored = bitcast i8* %p to i32 (i32)**
  %base = bitcast i8* %p to [4 x %pair]*
  %shared = addrspacecast i8* %p to i32 addrspace(3)*
  %counter = bitcast i8* %p to i64*
  %byval = bitcast i8* %p to %pair*
  %left = getelementptr i8, i8* %p, i32 1
  %right = getelementptr i8, i8* %p, i32 2
  %list = getelementptr i8, i8* %p, i32 3
  %n = load volatile i32, i32* %loaded, align 4
  %index = zext i32 %n to i64
  %count = trunc i32 %n to i16
  %second = add i32 %n, 1
  %third = add i32 %n, 2
  %expected = add i32 %n, 3
  %lane = trunc i32 %n to i8
  %argument = add i32 %n, 4
  %bundled = add i32 %n, 5
  %assembled = add i32 %n, 6
  %switched = trunc i32 %n to i4
  %returned = add i32 %n, 7
  %real = sitofp i32 %n to float
  %negated = sitofp i32 %n to double
  %vector = insertelement <2 x i32> undef, i32 %n, i32 0
  %other = insertelement <2 x i32> undef, i32 %n, i32 1
  %struct = insertvalue { i32, [2 x i8*] } undef, i32 %n, 0
  %packed = insertvalue <{ i8, i32 }> undef, i32 %n, 1
  %array = insertvalue [2 x i32] undef, i32 %n, 1
  %choice = icmp eq i32 %n, 3
  %again = call i1 @more()
  br i1 %again, label %head, label %after
after:
  %a = tail call fastcc signext i32 %fn(i32 signext %argument) nounwind
  call void %procedure()
  %b = call i32 (i8*, ...) %variadic(i8* null, i32 1)
  %c = call void (i32)* %maker(%pair* byval(%pair) align 4 %byval, <2 x i32> <i32 1, i32 2>)
  call addrspace(1) void %far(i32 0)
  store i32 (i32)* %passed, i32 (i32)** %stored, align 8
  %d = load atomic i32, i32* %loaded syncscope("agent") acquire, align 4
  %e = getelementptr inbounds [4 x %pair], [4 x %pair]* %base, i32 0, i64 %index, i32 1
  %g = cmpxchg weak volatile i32 addrspace(3)* %shared, i32 %expected, i32 0 seq_cst monotonic
  %h = atomicrmw volatile add i64* %counter, i64 1 seq_cst
  %i = icmp ult i8* %left, %right
  %j = alloca %pair, i16 %count, align 4
  %k = add nuw nsw i32 ptrtoint (i1 ()* @more to i32), %second
  %l = icmp eq i32 -1, %third
  %m = fcmp fast ogt float 1.000000e+00, %real
  %o = fneg nnan double %negated
  %q = shufflevector <2 x i32> %vector, <2 x i32> undef, <2 x i32> zeroinitializer
  %r = xor <2 x i32> <i32 1, i32 2>, %other
  %s = extractelement <2 x i32> zeroinitializer, i8 %lane
  %t = extractvalue { i32, [2 x i8*] } %struct, 1, 0
  %u = insertvalue { <{ i8, i32 }> } undef, <{ i8, i32 }> %packed, 0
  %v = select i1 %choice, [2 x i32] [i32 1, i32 2], [2 x i32] %array
  %w = va_arg i8* %list, i32
  call void @bundle() [ "deopt"(i32 %bundled) ]
  %x = call i32 asm sideeffect "br label %x; $0", "=r,r"(i32 %assembled)
  switch i4 %switched, label %done [ i4 1, label %early ]
done:
  ret i32 %returned
early:
  ret i32 0
}
