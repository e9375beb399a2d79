//! The processor time and memory that a process used, as the kernel tells whoever waits for it.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::{io, mem};

use derive_more::{Add, Sum};

/// Covers the descendants that the process waited for. A sum is of processes that live together.
#[derive(Add, Clone, Copy, Debug, PartialEq, Sum)]
pub struct Usage {
    /// User and system time.
    pub seconds: f64,
    /// The peak resident size of the largest process.
    pub megabytes: f64,
}

impl Usage {
    pub(crate) fn least(self, other: Self) -> Self {
        Self {
            seconds: self.seconds.min(other.seconds),
            megabytes: self.megabytes.min(other.megabytes),
        }
    }
}

/// Waits for `child`, or else for any child. The standard library drops the usage.
pub(crate) fn wait(child: Option<Child>) -> io::Result<(ExitStatus, Usage)> {
    let process = child.map_or(-1, |child| child.id().cast_signed());
    // SAFETY: `rusage` holds only integers.
    let (mut status, mut used): (_, libc::rusage) = (0, unsafe { mem::zeroed() });
    // SAFETY: both pointers are to live values of the right types.
    checked(unsafe { libc::wait4(process, &mut status, 0, &mut used) })?;
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let usage = Usage {
        seconds: seconds(used.ru_utime) + seconds(used.ru_stime),
        megabytes: used.ru_maxrss as f64 * 1024.0 / 1e6,
    };
    Ok((ExitStatus::from_raw(status), usage))
}

/// From now on, a descendant whose parent ends becomes a child of this process.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    // SAFETY: this request takes one integer, and touches no memory.
    checked(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) })
}

/// Has the kernel kill each process of `command` that uses this much processor time.
pub(crate) fn kill_after(seconds: libc::rlim_t, command: &mut Command) {
    // A lower soft limit would send a signal that clang takes for a crash.
    let limit = libc::rlimit { rlim_cur: seconds, rlim_max: seconds };
    // SAFETY: the closure makes one system call, with a pointer to a value that it owns.
    unsafe { command.pre_exec(move || checked(libc::setrlimit(libc::RLIMIT_CPU, &limit))) };
}

fn checked(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
