; A guaranteed tail call to a function with more stack arguments moves the return address.
; REFUSED BY TEXT: moves the return address

define tailcc i32 @ninth(i32, i32, i32, i32, i32, i32, i32, i32, i32 %last) noinline {
  ret i32 %last
}

define tailcc i32 @forward(i32 %value) noinline {
  %result = tail call tailcc i32 @ninth(i32 1, i32 1, i32 1, i32 1, i32 1, i32 1, i32 1, i32 1, i32 %value)
  ret i32 %result
}

define i32 @main() {
  %status = call tailcc i32 @forward(i32 0)
  ret i32 %status
}
