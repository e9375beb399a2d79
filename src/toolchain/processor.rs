//! What the kernel tells of processors, and of the time that processes spend on them.

use std::time::Duration;
use std::{fs, io, mem};

use rustix::process::Pid;

pub fn model() -> Option<String> {
    let text = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = text.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

pub fn time_of(usage: &libc::rusage) -> Duration {
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

/// Also returns the processor time of this process, and of those that it waited for, meanwhile.
pub fn timed<T>(action: impl FnOnce() -> T) -> (T, Duration) {
    let used = |who| {
        // SAFETY: zeroes are a valid `rusage`, and the call writes only to it.
        unsafe {
            let mut usage = mem::zeroed();
            libc::getrusage(who, &mut usage);
            time_of(&usage)
        }
    };
    let now = || used(libc::RUSAGE_SELF) + used(libc::RUSAGE_CHILDREN);
    let (start, result) = (now(), action());
    (result, now().saturating_sub(start))
}

/// Keeps the processes that `start` starts to one core: the last that this thread may use.
pub fn on_one_core<T>(start: impl FnOnce() -> T) -> io::Result<T> {
    let size = mem::size_of::<libc::cpu_set_t>();
    let check = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    // SAFETY: zeroes are an empty set, each call gets the set's true size, and cores are in range.
    unsafe {
        let (mut allowed, mut one) = (mem::zeroed(), mem::zeroed());
        check(libc::sched_getaffinity(0, size, &mut allowed))?;
        let last = (0..libc::CPU_SETSIZE as usize).rfind(|&core| libc::CPU_ISSET(core, &allowed));
        libc::CPU_SET(last.unwrap_or(0), &mut one);
        check(libc::sched_setaffinity(0, size, &one))?;
        let started = start();
        check(libc::sched_setaffinity(0, size, &allowed)).map(|()| started)
    }
}

/// How many threads of `process` and its descendants are running, or only lack a core to run on.
pub fn runnable_threads(process: Pid) -> usize {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let count = |thread: fs::DirEntry| {
        let read = |name| fs::read(thread.path().join(name)).unwrap_or_default();
        // The state follows the program's name, which is in parentheses and may hold more of them.
        let is_runnable = read("stat")
            .rsplit(|&byte| byte == b')')
            .next()
            .is_some_and(|rest| rest.starts_with(b" R"));
        let children = String::from_utf8_lossy(&read("children")).into_owned();
        let children = children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?));
        usize::from(is_runnable) + children.map(runnable_threads).sum::<usize>()
    };
    threads.map(count).sum()
}
