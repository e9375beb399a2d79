//! `regatta serve`: answers one pass's requests, until the pass hangs up.
//!
//! After a line of greeting, each message is its length in four little-endian bytes and then its
//! `postcard` encoding, and each request gets one reply.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::{process, thread};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::options::Options;
use super::reply::Reply;
use super::request::Request;
use super::session::Session;
use crate::compare::report::terminal::printable;
use crate::toolchain::plugin::greeting;

pub fn serve() -> Result<()> {
    // Standard output would flush at every newline byte.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut input = io::stdin().lock();
    output.write_all(format!("{}\n", greeting()).as_bytes())?;
    thread::spawn(exit_on_hang_up);
    let (mut session, mut message) = (None, Vec::new());
    while receive(&mut input, &mut message).context("cannot read the plugin's request")? {
        let request = postcard::from_bytes(&message).context("the request is malformed")?;
        let reply = answer(&mut session, request)
            .unwrap_or_else(|error| Reply::Stop(printable(&format!("{error:#}"))));
        let mut bytes = postcard::to_extend(&reply, vec![0; 4])?;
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
fn receive(input: &mut impl Read, message: &mut Vec<u8>) -> io::Result<bool> {
    let mut length = [0; 4];
    match input.read_exact(&mut length) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
        result => result?,
    }
    message.clear();
    input.take(u32::from_le_bytes(length).into()).read_to_end(message)?;
    Ok(true)
}

fn answer(session: &mut Option<Session>, request: Request) -> Result<Reply> {
    match (request, session.as_mut()) {
        (Request::Options(arguments), _) => {
            *session = Some(Session::new(Options::read(&arguments)?)?)
        }
        (Request::Machine(machine), Some(session)) => session.add_machine(machine),
        (Request::Select(function), Some(session)) => return Ok(session.select(&function)),
        (Request::Function(function), Some(session)) => return session.function(&function),
        (_, None) => bail!("the plugin sent no options"),
    }
    Ok(Reply::Continue)
}
