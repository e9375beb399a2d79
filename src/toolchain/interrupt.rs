//! Ends the process in good order on SIGINT, SIGTERM or SIGHUP: the programs that it started are
//! stopped, its temporary directories are removed, and it dies by that signal, so that make knows.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io, mem, ptr, thread};

use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, set_child_subreaper, wait,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};
use tempfile::TempDir;

const SIGNALS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];
/// Ctrl-C reaches the children too, and a second signal would cut LLVM's own cleaning short.
const TERMINATE_AFTER: Duration = Duration::from_millis(200);
const KILL_AFTER: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// Other threads may add files to a directory until it is gone.
const REMOVAL_ATTEMPTS: usize = 10;

static HAS_ARRIVED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static DIRECTORIES: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Each with when it had last been written before this command.
static OUTPUTS: Mutex<Vec<(PathBuf, Option<SystemTime>)>> = Mutex::new(Vec::new());

/// Starts to watch for the signals, but for those that are ignored, as under `nohup`.
pub fn watch() -> io::Result<()> {
    let wanted: Vec<i32> = SIGNALS.into_iter().filter(|&signal| !is_ignored(signal)).collect();
    let mut signals = Signals::new(&wanted)?;
    for signal in wanted {
        flag::register(signal, Arc::clone(&HAS_ARRIVED))?;
    }
    thread::Builder::new().spawn(move || signals.forever().next().map(die)).map(drop)
}

/// Never returns once a signal has arrived. Call it before acting on what a signal may have caused.
pub fn checkpoint() {
    while HAS_ARRIVED.load(Ordering::SeqCst) {
        thread::park();
    }
}

/// A tool that was interrupted has not failed, so nothing must make up for it: this process follows.
pub fn follow(tool: ExitStatus) {
    checkpoint();
    if let Some(signal) = tool.signal().filter(|signal| SIGNALS.contains(signal)) {
        die(signal);
    }
}

/// Runs a short `action`, such as the writing of a file, to its end or not at all.
pub fn defer<T>(action: impl FnOnce() -> T) -> T {
    let _held = directories();
    action()
}

/// Has an interrupt remove `output` if a tool has begun to write it by then.
pub fn guard_output(output: &Path) {
    let entry = (output.to_owned(), last_written(output));
    OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner).push(entry);
}

/// `None` for all but a regular file, so that a device or a link is never removed.
fn last_written(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?.modified().ok()
}

/// Removed when it is dropped, and when the process is interrupted.
pub struct TemporaryDirectory(PathBuf);

impl TemporaryDirectory {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let mut directories = directories();
        let path = TempDir::with_prefix_in("regatta-", parent)?.keep();
        directories.insert(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Removes it only if it is empty.
    pub fn keep_contents(self) {
        let mut directories = directories();
        _ = fs::remove_dir(&self.0);
        directories.remove(&self.0);
    }
}

impl Drop for TemporaryDirectory {
    fn drop(&mut self) {
        let mut directories = directories();
        if directories.remove(&self.0) {
            _ = fs::remove_dir_all(&self.0);
        }
    }
}

fn directories() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    checkpoint();
    DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

fn die(signal: i32) {
    HAS_ARRIVED.store(true, Ordering::SeqCst);
    let directories = DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner);
    stop_descendants();
    for directory in directories.iter() {
        (0..REMOVAL_ATTEMPTS).find(|_| fs::remove_dir_all(directory).is_ok());
    }
    for (output, before) in OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        if last_written(output).is_some_and(|now| Some(now) != *before) {
            _ = fs::remove_file(output);
        }
    }
    _ = low_level::emulate_default_handler(signal);
    process::exit(128 + signal);
}

/// Clang's driver passes no signal on to its jobs, so orphans are adopted and stopped in their turn.
fn stop_descendants() {
    _ = set_child_subreaper(Some(getpid()));
    let (start, mut terminated) = (Instant::now(), Vec::new());
    // Waiting fails once there is no child left.
    while wait(WaitOptions::NOHANG).is_ok() && start.elapsed() < 2 * KILL_AFTER {
        for child in children() {
            // Only a program under test leads a group, and it has nothing to clean up.
            _ = kill_process_group(child, Signal::KILL);
            if start.elapsed() > KILL_AFTER {
                _ = kill_process(child, Signal::KILL);
            } else if start.elapsed() > TERMINATE_AFTER && !terminated.contains(&child) {
                _ = kill_process(child, Signal::TERM);
                terminated.push(child);
            }
        }
        thread::sleep(POLL_INTERVAL);
    }
}

fn children() -> Vec<Pid> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children")));
    let ids: String = lists.collect();
    ids.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}
