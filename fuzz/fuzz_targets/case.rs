#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    regatta::fuzzing::case(bytes);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    regatta_fuzz::mutate_json(data, size, max_size, seed)
});
