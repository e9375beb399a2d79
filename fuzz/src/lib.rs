//! A mutator for the JSON readers. Most changes to bytes break the syntax and so test only serde;
//! these change values, and mostly keep to the schema.

use fastrand::Rng;
use serde_json::Value;

/// Has the signature that `libfuzzer_sys::fuzz_mutator!` wants.
pub fn mutate_json(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    if rng.u32(..3) > 0
        && let Ok(mut document) = serde_json::from_slice(&data[..size])
    {
        mutate(&mut document, &mut rng);
        let text = document.to_string();
        if text.len() <= max_size {
            data[..text.len()].copy_from_slice(text.as_bytes());
            return text.len();
        }
    }
    libfuzzer_sys::fuzzer_mutate(data, size, max_size)
}

/// A value in a document.
struct Place {
    pointer: String,
    /// The fields on the way to it. Places with the same ones hold values of one type.
    fields: String,
}

/// Changes one value, most often with material from another of its type.
fn mutate(document: &mut Value, rng: &mut Rng) -> Option<()> {
    let mut places = Vec::new();
    list(document, Place { pointer: String::new(), fields: String::new() }, &mut places);
    let place = rng.choice(&places)?;
    let peers: Vec<_> = places.iter().filter(|peer| peer.fields == place.fields).collect();
    let donor = document.pointer(&rng.choice(peers)?.pointer)?.clone();
    match (document.pointer_mut(&place.pointer)?, donor) {
        (Value::Array(items), _) if rng.u32(..3) == 0 => {
            items.remove(rng.choice(0..items.len())?);
        }
        (Value::Array(items), Value::Array(others)) => {
            items.insert(rng.usize(..=items.len()), rng.choice(others)?);
        }
        (Value::Object(fields), _) if rng.u32(..3) == 0 => {
            fields.remove(&rng.choice(fields.keys())?.clone());
        }
        (Value::Object(fields), Value::Object(others)) => fields.extend(rng.choice(others)),
        (Value::Bool(flag), _) => *flag = !*flag,
        (number @ Value::Number(_), _) => {
            *number =
                if rng.u32(..8) == 0 { u64::MAX >> rng.u32(..64) } else { rng.u64(..6) }.into();
        }
        (value, donor) => *value = donor,
    }
    Some(())
}

fn list(value: &Value, place: Place, places: &mut Vec<Place>) {
    let inner = |step: &str, field: &str| Place {
        pointer: format!("{}/{step}", place.pointer),
        fields: format!("{}/{field}", place.fields),
    };
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list(item, inner(&index.to_string(), ""), places);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        list(field, inner(name, name), places);
    }
    places.push(place);
}
