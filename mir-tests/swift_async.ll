; A Swift async function stores its context beside the frame pointer.
; REFUSED BY TEXT: Swift async context

define swifttailcc i32 @resume(ptr swiftasync %context) noinline "frame-pointer"="all" {
  ret i32 0
}

define i32 @main() {
  %status = call swifttailcc i32 @resume(ptr swiftasync null)
  ret i32 %status
}
