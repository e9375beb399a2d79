//! Prints and parses JSON, both as derived types and as trees of `Value`.

#![no_main]

#[path = "../driver.rs"]
mod driver;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use driver::{Checksum, Random};

#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    id: u64,
    name: String,
    note: Option<String>,
    active: bool,
    scores: BTreeMap<String, i32>,
    shapes: Vec<Shape>,
    replies: Vec<Record>,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Shape {
    Empty,
    Circle { centre: (f64, f64), radius: f32 },
    Path(Vec<[f64; 2]>),
}

/// Of few digits, so that it is parsed exactly.
fn make_number(random: &mut Random) -> f64 {
    (f64::from(random.below(2_000_000)) - 1e6) / 1000.0
}

fn make_shape(random: &mut Random) -> Shape {
    match random.below(4) {
        0 => Shape::Empty,
        1 => Shape::Circle {
            centre: (make_number(random), make_number(random)),
            radius: random.below(4000) as f32 / 8.0,
        },
        _ => {
            Shape::Path((0..random.below(6)).map(|_| [0; 2].map(|_| make_number(random))).collect())
        }
    }
}

fn make_note(random: &mut Random) -> String {
    let gaps = [" ", " ", " ", " ", ", ", "\n", " \"", " é", "\u{1}"];
    (0..random.below(20)).map(|_| random.word() + random.pick(&gaps)).collect()
}

fn make_record(random: &mut Random, depth: u32) -> Record {
    Record {
        id: u64::from(random.below(u32::MAX)) << random.below(24),
        name: random.word(),
        note: (random.below(3) > 0).then(|| make_note(random)),
        active: random.below(2) == 0,
        scores: (0..random.below(6))
            .map(|_| (random.word(), random.below(2000) as i32 - 500))
            .collect(),
        shapes: (0..random.below(4)).map(|_| make_shape(random)).collect(),
        replies: (0..random.below(depth + 1)).map(|_| make_record(random, depth - 1)).collect(),
    }
}

fn run(is_training: bool, random: &mut Random, checksum: &mut Checksum) {
    let (documents, length, depth) = if is_training { (40, 5, 4) } else { (190, 60, 2) };
    for _ in 0..documents {
        let records: Vec<_> = (0..length).map(|_| make_record(random, depth)).collect();
        let compact = serde_json::to_string(&records).unwrap();
        assert!(serde_json::from_str::<Vec<Record>>(&compact).unwrap() == records);
        let tree: Value = serde_json::from_str(&compact).unwrap();
        let pretty = serde_json::to_vec_pretty(&tree).unwrap();
        assert!(serde_json::from_slice::<Vec<Record>>(&pretty).unwrap() == records);
        assert!(serde_json::from_value::<Vec<Record>>(tree).unwrap() == records);
        checksum.add_bytes(compact.as_bytes());
        checksum.add_bytes(&pretty);
    }
}
