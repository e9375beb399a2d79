use cranelift_entity::{EntityRef, SecondaryMap};
use fastrand::Rng;
use smallvec::SmallVec;

use super::graph::Graph;
use super::model::{self, Registers};
use super::{Packing, pack, pack_quickly};
use crate::regalloc::allocators::Parameters;
use crate::regalloc::check::packets::check;
use crate::regalloc::problem::packets::{
    Access, Code, Demands, Forwarding, Guard, Member, Memory, Operand, Operation, Packet,
    Processor, Region,
};
use crate::regalloc::problem::{Problem, Reg};
use crate::regalloc::solvers::Budget;
use crate::regalloc::testing::seeds;

/// Four plain registers, two predicates, sticky flags, and a pair of the first two.
const UNITS: usize = 7;
const FLAGS: usize = 6;
const PAIR: usize = 7;
const PLAIN: usize = 0;
const PREDICATE: usize = 1;

fn demands(slots: u8, stores: u8) -> Demands {
    std::array::from_fn(|resource| *[slots, stores].get(resource).unwrap_or(&0))
}

fn processor() -> Processor {
    let mut units = SecondaryMap::new();
    (0..UNITS).for_each(|unit| units[Reg::new(unit)] = [unit].into_iter().collect());
    units[Reg::new(PAIR)] = [0, 1].into_iter().collect();
    let classes = [0..4, 4..6].map(|class| class.map(Reg::new).collect()).into();
    Processor { capacities: demands(3, 2), units, classes }
}

fn operand(register: usize, access: Access, class: Option<usize>) -> Operand {
    let (register, forwarding) = (Reg::new(register), Forwarding::Never);
    Operand { register, access, class, tied_to: None, forwarding, latency: 1 }
}

fn random_operation(rng: &mut Rng) -> Operation {
    let plain = |rng: &mut Rng, access| match rng.u8(..10) {
        0 => operand(PAIR, access, None),
        _ => Operand { latency: rng.u32(1..3), ..operand(rng.usize(..4), access, Some(PLAIN)) },
    };
    let offered = |operand| Operand { forwarding: Forwarding::Possible, ..operand };
    let mut operation = Operation { demands: demands(1, 0), ..Operation::default() };
    let (kind, is_guarded) = (rng.u8(..8), rng.u8(..3) == 0);
    let result = match kind {
        0 => operand(rng.usize(4..6), Access::Write, Some(PREDICATE)),
        _ => plain(rng, Access::Write),
    };
    if kind == 1 {
        operation.operands.push(offered(plain(rng, Access::Read)));
        (operation.demands, operation.forwarding_demands) = (demands(1, 1), demands(0, 1));
    } else {
        operation.operands.push(if is_guarded { result } else { offered(result) });
        operation.operands.extend((rng.bool()).then(|| plain(rng, Access::Read)));
    }
    match kind {
        3 => operation.operands.push(Operand { access: Access::Read, tied_to: Some(0), ..result }),
        4 => operation.operands.push(operand(FLAGS, Access::Accumulate, None)),
        5 if rng.bool() => operation.operands.push(operand(FLAGS, Access::Read, None)),
        _ => {}
    }
    if is_guarded {
        operation.guard = Some(Guard { operand: operation.operands.len(), sense: rng.bool() });
        operation.operands.push(offered(operand(rng.usize(4..6), Access::Read, Some(PREDICATE))));
    }
    let (loads, stores) = (kind == 2, kind == 1);
    let is_ordered = (loads || stores) && rng.u8(..6) == 0;
    operation.memory = Memory { loads, stores, is_ordered, can_keep_order: rng.bool() };
    operation
}

/// One region, with a packet for each operation.
fn random_code(seed: u64, length: usize) -> Code {
    let mut rng = Rng::with_seed(seed);
    let operations = Vec::from_iter((0..length).map(|_| random_operation(&mut rng)));
    let live_out = (0..FLAGS).filter(|_| rng.u8(..3) == 0).chain([FLAGS]).collect();
    let (given, frequency) = ((0..length as u32).collect(), Problem::ENTRY_FREQUENCY);
    let region = Region { operations, given, live_out, frequency };
    Code { processor: processor(), regions: vec![region], other_packets: 0 }
}

fn in_order(region: &Region) -> Vec<Packet> {
    let packet = |(operation, data): (usize, &Operation)| {
        let operands = data.operands.iter().map(|operand| (operand.register, false)).collect();
        Packet { members: vec![Member { operation, operands }], keeps_order: false }
    };
    region.operations.iter().enumerate().map(packet).collect()
}

/// Runs `packets` on numbers, as a processor with one word of memory would. Returns what is left
/// there and in the live registers.
fn run(Code { processor, regions, .. }: &Code, packets: &[Packet], seed: u64) -> Vec<u64> {
    let mix = |a: u64, b: u64| Rng::with_seed(a.rotate_left(17) ^ b).u64(..);
    let mut units: [u64; UNITS] = std::array::from_fn(|unit| mix(seed, unit as u64));
    let mut memory = seed;
    for packet in packets {
        let (old_units, old_memory) = (units, memory);
        for Member { operation, operands } in &packet.members {
            let data = &regions[0].operations[*operation];
            let read = |index: usize| {
                let (reg, is_forwarded) = operands[index];
                let state = if is_forwarded { units } else { old_units };
                processor.units[reg].iter().map(|unit| state[unit]).fold(0, mix)
            };
            if data.guard.is_some_and(|guard| (read(guard.operand) % 2 == 0) != guard.sense) {
                continue;
            }
            let reads = (0..operands.len()).filter(|&it| data.operands[it].access == Access::Read);
            let mut value = reads.map(read).fold(*operation as u64, mix);
            if data.memory.loads {
                value = mix(value, if packet.keeps_order { memory } else { old_memory });
            }
            memory = if data.memory.stores { mix(memory, value) } else { memory };
            for (operand, &(reg, _)) in data.operands.iter().zip(operands) {
                for (part, unit) in (0..).zip(processor.units[reg].iter()) {
                    match operand.access {
                        Access::Read => {}
                        Access::Write => units[unit] = mix(value, part),
                        Access::Accumulate => units[unit] = units[unit].wrapping_add(value),
                    }
                }
            }
        }
    }
    regions[0].live_out.iter().map(|unit| units[unit]).chain([memory]).collect()
}

fn runs_alike(code: &Code, packets: &[Packet]) -> bool {
    (0..12).all(|seed| run(code, packets, seed) == run(code, &in_order(&code.regions[0]), seed))
}

fn solved(code: &Code) -> Packing {
    pack(code, Parameters { effort: 1, ..Parameters::default() }).unwrap()
}

#[test]
fn packets_compute_what_the_region_does() {
    let (mut renamed, mut forwarded, mut ordered) = (0, 0, 0);
    for seed in seeds(200) {
        let code = random_code(seed, 14);
        let packing = if seed % 20 == 0 { solved(&code) } else { pack_quickly(&code, 2).unwrap() };
        let Some(plan) = &packing.plans[0] else { continue };
        assert!(runs_alike(&code, plan), "seed {seed}");
        for Member { operation, operands } in plan.iter().flat_map(|packet| &packet.members) {
            let given = &code.regions[0].operations[*operation].operands;
            renamed +=
                given.iter().zip(operands).filter(|(old, new)| old.register != new.0).count();
            forwarded += operands.iter().filter(|operand| operand.1).count();
        }
        ordered += plan.iter().filter(|packet| packet.keeps_order).count();
    }
    assert!(renamed > 100 && forwarded > 30 && ordered > 3, "{renamed} {forwarded} {ordered}");
}

#[test]
fn the_checker_accepts_no_damage_that_changes_the_result() {
    let (mut accepted, mut wrong) = (0, 0);
    for seed in seeds(200) {
        let (code, mut rng) = (random_code(seed, 10), Rng::with_seed(seed));
        let Some(plan) = pack_quickly(&code, 0).unwrap().plans.remove(0) else { continue };
        for _ in 0..12 {
            let (mut damaged, [from, to]) =
                (plan.clone(), [(); 2].map(|()| rng.usize(..plan.len())));
            let place = rng.usize(..damaged[from].members.len());
            let operands = &mut damaged[from].members[place].operands;
            let operand = rng.usize(..operands.len());
            match rng.u8(..6) {
                0 => operands[operand].0 = Reg::new(rng.usize(..FLAGS)),
                1 => operands[operand].1 ^= true,
                2 => damaged[from].keeps_order ^= true,
                _ => {
                    let member = damaged[from].members.remove(place);
                    let place = rng.usize(..=damaged[to].members.len());
                    damaged[to].members.insert(place, member);
                }
            }
            let is_accepted = check(&code.processor, &code.regions[0], &damaged).is_ok();
            let is_right = runs_alike(&code, &damaged);
            assert!(is_right || !is_accepted, "seed {seed}: {damaged:?}");
            accepted += usize::from(is_accepted);
            wrong += usize::from(!is_right);
        }
    }
    assert!(accepted > 300 && wrong > 300, "{accepted} {wrong}");
}

/// Whether the checker takes any way to put the operations in `length` packets, in their own registers.
fn fits_in(Code { processor, regions, .. }: &Code, length: usize) -> bool {
    let count = regions[0].operations.len();
    (0..length.pow(count as u32)).any(|mut digits| {
        let mut packets = vec![Packet { members: Vec::new(), keeps_order: false }; length];
        for member in in_order(&regions[0]).into_iter().flat_map(|packet| packet.members) {
            packets[digits % length].members.push(member);
            digits /= length;
        }
        check(processor, &regions[0], &packets).is_ok()
    })
}

#[test]
fn the_model_does_as_well_as_brute_force_and_its_bound_holds() {
    let mut beyond_brute_force = 0;
    for seed in seeds(60) {
        let code = random_code(seed, 5);
        let graph = Graph::of(&code.processor, &code.regions[0]);
        let [bound, optimum] = [Registers::Unlimited, Registers::Chosen].map(|registers| {
            let (found, is_complete) =
                model::solve(&graph, registers, [1, 6], &Budget::new(u64::MAX, None));
            assert!(is_complete, "seed {seed}");
            found.unwrap()
        });
        let (bound, plan) = (bound.packets.iter().max().unwrap() + 1, graph.packets(&optimum));
        assert_eq!(check(&code.processor, &code.regions[0], &plan), Ok(()), "seed {seed}");
        assert!(graph.least_length() <= bound && bound as usize <= plan.len(), "seed {seed}");
        assert!(!fits_in(&code, plan.len() - 1), "seed {seed}");
        beyond_brute_force += usize::from(!fits_in(&code, plan.len()));
    }
    assert!(beyond_brute_force > 2, "{beyond_brute_force}");
}

#[test]
fn a_packet_reads_a_register_before_it_writes_it() {
    let copy = |to, from| Operation {
        operands: SmallVec::from_iter([
            operand(to, Access::Write, None),
            operand(from, Access::Read, None),
        ]),
        demands: demands(1, 0),
        ..Operation::default()
    };
    let mut code = random_code(0, 3);
    code.regions[0].operations = vec![copy(2, 0), copy(0, 1), copy(1, 3)];
    code.regions[0].live_out = (0..4).collect();
    let bound = solved(&code).bound(&code);
    assert_eq!((bound.start, bound.value, bound.is_optimal), (3.0, 1.0, true));
}

#[test]
fn the_search_repeats_itself() {
    let code = random_code(1, 40);
    let [first, second] = [(); 2].map(|()| solved(&code).plans);
    assert!(first[0].is_some());
    assert_eq!(first, second);
}
