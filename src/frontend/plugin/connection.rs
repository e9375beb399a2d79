//! Answers one pass's requests, until the pass hangs up.
//!
//! After a line of greeting, each message is its length in four little-endian bytes and then its
//! `postcard` encoding, and each request gets one reply.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::{process, thread};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::reply::Reply;
use super::request::Request;

pub fn serve(greeting: &str, mut answer: impl FnMut(Request) -> Reply) -> Result<()> {
    // Standard output would flush at every newline byte.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut input = io::stdin().lock();
    output.write_all(format!("{greeting}\n").as_bytes())?;
    thread::spawn(exit_on_hang_up);
    let mut message = Vec::new();
    while receive(&mut input, &mut message).context("cannot read the plugin's request")? {
        let request = postcard::from_bytes(&message).context("the request is malformed")?;
        let mut bytes = postcard::to_extend(&answer(request), vec![0; 4])?;
        let length = u32::try_from(bytes.len() - 4)?;
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        output.write_all(&bytes)?;
    }
    Ok(())
}

/// If the compiler is killed, nobody is waiting for the allocation in progress.
fn exit_on_hang_up() {
    let input = io::stdin();
    // A hang-up is reported even when no event is asked for.
    let mut watched = [PollFd::new(&input, PollFlags::empty())];
    if retry_on_intr(|| poll(&mut watched, None)).is_ok() {
        process::exit(0);
    }
}

/// Returns false at the end of the input.
pub fn receive(input: &mut impl Read, message: &mut Vec<u8>) -> io::Result<bool> {
    let mut length = [0; 4];
    match input.read_exact(&mut length) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
        result => result?,
    }
    message.clear();
    input.take(u32::from_le_bytes(length).into()).read_to_end(message)?;
    Ok(true)
}
