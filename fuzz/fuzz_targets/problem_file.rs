#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    regatta::fuzzing::problem_file(bytes);
});
