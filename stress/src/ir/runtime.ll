; What every random program starts from. The generator adds the functions that @round calls.

; All input and output of the random functions. An access starts in the first 1024 bytes.
@memory = internal global [272 x i32] zeroinitializer, align 64
; How many more backward jumps may be taken.
@fuel = internal global i32 0
@checksum = internal global i32 1
@exception = internal global [256 x i8] zeroinitializer, align 16
@format = private constant [6 x i8] c"%08x\0A\00"

declare void @round()
declare i32 @printf(ptr, ...)
declare i32 @_Unwind_ForcedUnwind(ptr, ptr, ptr)
declare i32 @__gcc_personality_v0(...)

define i32 @main() {
entry:
  call void @stir()
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @round()
  %checksum = load i32, ptr @checksum
  call i32 (ptr, ...) @printf(ptr @format, i32 %checksum)
  %next = add i32 %count, 1
  %done = icmp eq i32 %next, 12
  br i1 %done, label %exit, label %loop
exit:
  ret i32 0
}

; Hashes the memory into the checksum, and leaves fresh input and fuel for the next call.
define internal void @stir() {
entry:
  store i32 60, ptr @fuel
  %start = load i32, ptr @checksum
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i32 [ %start, %entry ], [ %mixed, %loop ]
  %address = getelementptr i32, ptr @memory, i32 %index
  %word = load i32, ptr %address
  %sum = add i32 %hash, %word
  %product = mul i32 %sum, 2654435761
  %high = lshr i32 %product, 15
  %mixed = xor i32 %product, %high
  store i32 %mixed, ptr %address
  %next = add i32 %index, 1
  %done = icmp eq i32 %next, 272
  br i1 %done, label %exit, label %loop
exit:
  store i32 %mixed, ptr @checksum
  ret void
}

; Unwinds one time in four. A forced unwind enters the nearest cleanup, which need not resume, so
; this is `throw` and `catch` without a C++ library.
define internal i32 @maybe_unwind(i32 %value) {
entry:
  %low = and i32 %value, 3
  %unwinds = icmp eq i32 %low, 0
  br i1 %unwinds, label %unwind, label %exit
unwind:
  call i32 @_Unwind_ForcedUnwind(ptr @exception, ptr @never_stop, ptr null)
  ; No cleanup was found.
  call void @llvm.trap()
  unreachable
exit:
  ret i32 %value
}

define internal i32 @never_stop() {
  ret i32 0
}
