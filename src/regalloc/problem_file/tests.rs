use serde_json::Value;

use super::{read, write};
use crate::regalloc::allocators::{Error, all};
use crate::regalloc::cost;
use crate::regalloc::problem::Problem;
use crate::regalloc::testing::random;

fn text(problems: &[&Problem]) -> String {
    String::from_utf8(write(problems)).unwrap()
}

#[test]
fn a_problem_read_back_gets_the_same_allocation() {
    let mut problems: Vec<Problem> = (0..200).map(random::problem).collect();
    problems
        .iter_mut()
        .step_by(4)
        .zip(0..)
        .for_each(|(problem, seed)| random::add_timing(problem, seed));
    let file = text(&problems.iter().collect::<Vec<_>>());
    let copies = read(&file, "file").unwrap();
    assert_eq!(copies.len(), problems.len());
    assert_eq!(text(&copies.iter().collect::<Vec<_>>()).len(), file.len());
    assert!(file.matches("\"classes\"").count() < 20, "equal machines are written once");
    for (seed, (problem, copy)) in problems.iter().zip(&copies).enumerate() {
        for allocator in all().filter(|allocator| !allocator.runs_a_solver() || seed % 20 == 0) {
            let [original, replayed] = [problem, copy].map(|problem| {
                let allocation = allocator.allocate(problem).unwrap().into_allocation();
                problem.listing(&allocation, |reg| problem.reg_name(reg))
            });
            assert_eq!(original, replayed, "{}, seed {seed}", allocator.name);
        }
    }
}

/// Changes one value somewhere inside `value`.
fn mutate(value: &mut Value, random: &mut fastrand::Rng, words: &[&str]) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            let (a, b) = (random.usize(..items.len()), random.usize(..items.len()));
            match random.u8(..16) {
                0 => drop(items.remove(a)),
                1 => items.insert(a, items[b].clone()),
                2 => items.swap(a, b),
                _ => mutate(&mut items[a], random, words),
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            let key = random.choice(fields.keys().cloned().collect::<Vec<_>>()).unwrap();
            match random.u8(..12) {
                0 => drop(fields.remove(&key)),
                1 => {
                    let flags = ["early", "sealed", "terminator", "unsplittable", "undefined"];
                    fields.insert(random.choice(flags).unwrap().to_owned(), true.into());
                }
                _ => mutate(&mut fields[&key], random, words),
            }
        }
        Value::Number(_) if random.u8(..8) == 0 => *value = (u64::MAX >> random.u8(..64)).into(),
        Value::Number(_) => *value = random.u8(..8).into(),
        Value::String(_) => *value = (*random.choice(words).unwrap()).into(),
        _ => *value = random.bool().into(),
    }
}

#[test]
fn an_edited_file_is_refused_with_a_line_or_allocated() {
    let words =
        ["wide", "byte", "quad", "r0", "e1", "h0", "flags", "low8", "write", "update", "undef"];
    let seeds = std::env::var("REGATTA_SEEDS").map_or(3000, |count| count.parse().unwrap());
    let (mut refused, mut allocated) = (0, 0);
    for seed in 0..seeds {
        let mut problem = random::problem(seed);
        if seed % 5 == 0 {
            random::add_timing(&mut problem, seed);
        }
        let mut file: Value = serde_json::from_str(&text(&[&problem])).unwrap();
        let random = &mut fastrand::Rng::with_seed(seed);
        let list = if seed % 4 == 0 { "machines" } else { "functions" };
        mutate(&mut file[list], random, &words);
        match read(&file.to_string(), "file") {
            Err(error) => {
                assert!(error.to_string().starts_with("file:1: "), "seed {seed}: {error}");
                refused += 1;
            }
            Ok(problems) => {
                let mut allocators = all().cycle().skip(seed as usize % all().count());
                let allocator = allocators
                    .find(|allocator| !allocator.runs_a_solver() || seed % 10 == 0)
                    .unwrap();
                for problem in &problems {
                    // Not every valid problem has a solution, but none may cause a panic.
                    let result = std::panic::catch_unwind(|| allocator.allocate(problem));
                    match result.unwrap_or_else(|_| panic!("{} on {file}", allocator.name)) {
                        Err(Error::Invalid(invalid)) => panic!("seed {seed}: {invalid}"),
                        result => allocated += usize::from(result.is_ok()),
                    }
                }
            }
        }
    }
    assert!(refused.min(allocated) as u64 > seeds / 6, "{refused} refused, {allocated} allocated");
}

#[test]
fn what_no_front_end_could_mean_is_refused() {
    let sample = include_str!("../../../tests/cli/samples/problems-1.json");
    let refusal = |edit: fn(&mut Value)| {
        let mut file: Value = serde_json::from_str(sample).unwrap();
        edit(&mut file);
        read(&file.to_string(), "file").map(drop).unwrap_err().to_string()
    };
    let sealed = refusal(|file| {
        file["functions"][0]["blocks"][1]["instructions"][0]["sealed"] = true.into()
    });
    assert!(sealed.contains("neither name nor destroy a variable"), "{sealed}");
    let update = refusal(|file| {
        let inst = &mut file["functions"][0]["blocks"][1]["instructions"][2];
        inst["operands"][0]["access"] = "update".into();
    });
    assert!(update.contains("an update cannot commute"), "{update}");
    let crowded = refusal(|file| {
        let operands = &mut file["functions"][0]["blocks"][1]["instructions"][2]["operands"];
        operands.as_array_mut().unwrap().push(serde_json::json!({"var": 2, "access": "write"}));
    });
    assert!(crowded.contains("beside more than one other"), "{crowded}");
    let constant = refusal(|file| {
        let insts = file["functions"][0]["blocks"][0]["instructions"].as_array_mut().unwrap();
        insts.push(serde_json::json!({"fixed": [{"reg": "flags"}]}));
    });
    assert!(constant.contains("a constant writes a fixed register"), "{constant}");
    let huge = refusal(|file| file["machines"][0]["classes"][0]["size"] = u32::MAX.into());
    assert!(huge.contains("65536"), "{huge}");
}

#[test]
fn the_sample_with_sizes_is_priced_by_them_and_written_back_whole() {
    let sample = include_str!("../../../tests/cli/samples/problems-1-sizes.json");
    let problems = read(sample, "sample").unwrap();
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parse(&text(&[&problems[0]])), parse(sample));
    let best = all().next().unwrap().allocate(&problems[0]).unwrap().into_allocation();
    // Only the constant is left, once `r0` has made both forms short.
    assert_eq!(cost::tally(&problems[0], &best).bytes(&problems[0].machine.sizes), 8);
}
