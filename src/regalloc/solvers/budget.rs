//! How long a solver may go on: in work, which repeats, and only on request in time.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Clones and shares draw on the same account.
#[derive(Clone)]
pub struct Budget {
    spent: Rc<Cell<u64>>,
    limit: u64,
    deadline: Option<Instant>,
}

impl Budget {
    pub fn new(work: u64, time: Option<Duration>) -> Self {
        let deadline = time.and_then(|time| Instant::now().checked_add(time));
        Self { spent: Rc::default(), limit: work, deadline }
    }

    /// At most `work` of what is left.
    pub fn share(&self, work: u64) -> Self {
        Self { limit: self.limit.min(self.spent().saturating_add(work)), ..self.clone() }
    }

    /// One part in `parts` of the work and of the time that are left.
    pub fn portion(&self, parts: u32) -> Self {
        let deadline = self.time_left().map(|time| Instant::now() + time / parts);
        Self { deadline, ..self.share(self.work_left() / u64::from(parts)) }
    }

    pub fn spend(&self, work: u64) {
        self.spent.set(self.spent() + work);
    }

    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    pub fn work_left(&self) -> u64 {
        self.limit.saturating_sub(self.spent())
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn is_spent(&self) -> bool {
        self.work_left() == 0 || self.time_left() == Some(Duration::ZERO)
    }
}
