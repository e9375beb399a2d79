// Not a module: `projects.rs` builds this with Regatta. Values live into Rust's landing pads.

use std::cell::RefCell;
use std::hint::black_box;
use std::panic::{self, AssertUnwindSafe};

struct Note<'a>(&'a RefCell<Vec<u64>>, u64);

impl Drop for Note<'_> {
    fn drop(&mut self) {
        self.0.borrow_mut().push(self.1);
    }
}

#[inline(never)]
fn descend(log: &RefCell<Vec<u64>>, depth: u64) {
    let _note = Note(log, black_box(depth).pow(3) + black_box(depth) * 53 + 1);
    if depth == 7 {
        panic::resume_unwind(Box::new(depth));
    }
    descend(log, depth + 1);
}

fn main() {
    let log = RefCell::new(Vec::new());
    let payload = panic::catch_unwind(AssertUnwindSafe(|| descend(&log, 0))).unwrap_err();
    let (caught, log) = (payload.downcast::<u64>().unwrap(), log.into_inner());
    println!("caught {caught}, dropped {}, sum {}", log.len(), log.iter().sum::<u64>());
}
