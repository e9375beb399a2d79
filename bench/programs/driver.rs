//! What the Rust drivers share, as driver.h does for C.
//!
//! A driver is `no_main`, because Rust's own start reads /proc/self/maps, which differs from run to
//! run, and so would the counts.

use std::ffi::{c_int, c_uint};

/// Marsaglia's xorshift32.
pub struct Random(u32);

impl Random {
    pub fn below(&mut self, limit: u32) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        self.0 % limit
    }

    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len() as u32) as usize]
    }

    pub fn word(&mut self) -> String {
        const LETTERS: &[u8; 32] = b"eeeetttaaooiinnsshrdlcumwfgypbvk";
        (0..2 + self.below(9)).map(|_| char::from(LETTERS[self.below(32) as usize])).collect()
    }
}

pub struct Checksum(u32);

impl Checksum {
    pub fn add(&mut self, word: usize) {
        self.0 = (self.0 ^ word as u32).wrapping_mul(16777619);
        self.0 ^= self.0 >> 15;
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.add(u32::from_le_bytes(word) as usize));
        rest.iter().for_each(|&byte| self.add(byte.into()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    let arguments: Vec<_> = std::env::args().collect();
    let is_training = arguments[1..] == ["train"];
    if arguments.len() > 1 && !is_training {
        eprintln!("usage: {} [train]", arguments[0]);
        return 2;
    }
    let mut checksum = Checksum(2166136261);
    crate::run(is_training, &mut Random(2463534242), &mut checksum);
    println!("{:08x}", checksum.0);
    0
}

/// Stands in for the C library's, so that hash tables collide alike in every run.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut u8, size: usize, _flags: c_uint) -> isize {
    // SAFETY: the caller gives `size` bytes to fill.
    unsafe { buffer.write_bytes(0x5a, size) };
    size as isize
}
