; What a random program may use of runtime/runtime.c and of the C library.

@memory = external hidden global [272 x i32], align 64
@fuel = external hidden global i32
@sinks = external hidden global [2 x [64 x i8]], align 64
@landing = external hidden global i8
@hazard = external hidden global ptr

declare void @report(i32 signext)
declare i32 @mix(i32 signext)
declare void @touch(ptr, i32 signext, i32 signext)
declare void @compare_sinks(i32 signext)
declare i32 @maybe_unwind(i32 signext)
declare void @maybe_interrupt(i32 signext)

declare i32 @__sigsetjmp(ptr, i32 signext) returns_twice
declare i32 @__gcc_personality_v0(...)
