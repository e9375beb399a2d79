; LLVM 19 moves the sum of two φs above the landing pad's label, where unwinding would skip it.
; ALLOCATORS: best ssa irc exact
; GREEDY FAILS
target triple = "x86_64-unknown-linux-gnu"

@terms = global [4 x i32] [i32 100, i32 20, i32 3000, i32 400]
@_ZTIi = external constant ptr

declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()

define void @throw(i32 %code) noinline {
  %exception = call ptr @__cxa_allocate_exception(i64 4)
  store i32 %code, ptr %exception
  call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
  unreachable
}

define i32 @caught_sum(i32 %side) noinline personality ptr @__gxx_personality_v0 {
  %is_left = icmp ne i32 %side, 0
  br i1 %is_left, label %left, label %right
left:
  %left_a = load volatile i32, ptr @terms
  %left_b = load volatile i32, ptr getelementptr (i32, ptr @terms, i64 1)
  invoke void @throw(i32 1) to label %returned unwind label %pad
right:
  %right_a = load volatile i32, ptr getelementptr (i32, ptr @terms, i64 2)
  %right_b = load volatile i32, ptr getelementptr (i32, ptr @terms, i64 3)
  invoke void @throw(i32 2) to label %returned unwind label %pad
returned:
  ret i32 0
pad:
  %a = phi i32 [ %left_a, %left ], [ %right_a, %right ]
  %b = phi i32 [ %left_b, %left ], [ %right_b, %right ]
  %caught = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %caught, 0
  %sum = add i32 %a, %b
  call ptr @__cxa_begin_catch(ptr %exception)
  call void @__cxa_end_catch()
  ret i32 %sum
}

define i32 @main() {
  %sum = call i32 @caught_sum(i32 1)
  %is_wrong = icmp ne i32 %sum, 120
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
