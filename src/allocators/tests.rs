//! What every allocator must do, whichever algorithm it is.

use super::ALL;
use crate::testing::{Builder, random, simulate};

/// `REGATTA_SEEDS` asks for a longer run.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("REGATTA_SEEDS").map_or(1500, |count| count.parse().unwrap())
}

#[test]
fn random_problems_are_allocated_proved_and_run_right() {
    for seed in seeds() {
        let problem = random::problem(seed);
        for allocator in ALL {
            let name = allocator.name;
            let proved = allocator.allocate(&problem);
            let proved = proved.unwrap_or_else(|error| panic!("{name}, seed {seed}: {error}"));
            let wrong = simulate::first_wrong_read(&problem, &proved.allocation, seed);
            assert_eq!(wrong, None, "{name}, seed {seed}");
        }
    }
}

#[test]
fn an_instruction_that_needs_too_many_registers_is_named() {
    let mut f = Builder::new(3);
    let vars = [(); 4].map(|()| f.var("wide"));
    for var in vars {
        f.op(&[var], &[]);
    }
    f.op(&[], &vars);
    for allocator in ALL {
        let error = allocator.allocate(&f.problem).err().unwrap();
        assert_eq!(error.inst(), f.problem.insts.keys().next_back(), "{}", allocator.name);
    }
}
