//! Local allocation, for code that is not optimised.
//!
//! A value that outlives its block or a call has a slot of its own, where a debugger finds it even
//! after its last use. What is left is short, and [linear scan](super::linear_scan) gives it
//! registers. Nothing is followed from block to block, so the time is linear whatever the code.

use cranelift_entity::SecondaryMap;

use super::linear_scan;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::spill::spill_everywhere;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};
use crate::regalloc::problem::{Location, Temp};

pub fn assign(mut vcode: VCode, options: &PassOptions, dump: &mut Dump) -> AllocResult {
    let lasting = lasting(&vcode);
    if !lasting.is_empty() {
        spill_everywhere(&mut vcode, &lasting);
        dump.add("spilled.txt", || vcode.listing());
    }
    linear_scan::assign(vcode, options, dump)
}

/// The temporaries that are read in a stretch of code that has not written them, each as a group
/// of its own. A stretch ends with its block, or at a call.
fn lasting(vcode: &VCode) -> Vec<[Temp; 1]> {
    let problem = vcode.problem;
    let mut written_in: SecondaryMap<Temp, u32> = SecondaryMap::with_capacity(vcode.temps.len());
    let (mut stretch, mut found) = (0, Vec::new());
    for steps in vcode.code.blocks.values() {
        stretch += 1;
        for step in steps {
            step.for_each_location(problem, |location, access| match location {
                Location::Register(temp) if access.reads() && written_in[temp] != stretch => {
                    found.push([temp]);
                }
                _ => {}
            });
            let is_call = step.inst().is_some_and(|inst| problem.insts[inst].clobbers.is_some());
            stretch += u32::from(is_call);
            step.for_each_location(problem, |location, access| match location {
                Location::Register(temp) if access.writes() => written_in[temp] = stretch,
                _ => {}
            });
        }
    }
    found.retain(|&[temp]| !vcode.temps[temp].is_unspillable);
    found.sort_unstable();
    found.dedup();
    found
}

#[cfg(test)]
mod tests {
    use crate::regalloc::allocators::UNOPTIMISED;
    use crate::regalloc::testing::Builder;

    #[test]
    fn what_outlives_a_call_or_its_block_has_a_slot_to_itself() {
        let mut f = Builder::new(6);
        let [across_call, across_edge, brief] = f.wide();
        f.op(&[across_call], &[]);
        f.call();
        f.op(&[across_edge], &[across_call]);
        f.block(1);
        f.op(&[brief], &[across_edge]);
        f.op(&[], &[brief]);
        f.edges(&[(0, 1)]);
        assert_eq!(
            f.show(UNOPTIMISED.allocate(&f.problem).unwrap().allocation()),
            "0 r0; wide s0 r0; 1; wide r0 s0; 2 r0 r0; wide s1 r0 | wide r0 s1; 3 r0 r0; 4 r0"
        );
    }
}
