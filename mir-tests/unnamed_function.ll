; MIR finds a function's IR by name.
; REFUSED BY TEXT: unnamed function

define internal i32 @0() noinline {
  ret i32 0
}

define i32 @main() {
  %status = call i32 @0()
  ret i32 %status
}
