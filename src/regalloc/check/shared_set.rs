//! A set of numbers whose copies share what they have in common, so that a set for each block
//! costs only what the blocks change.

use std::sync::Arc;

const WORDS: usize = 4;
const OWN: usize = 64 * WORDS;
const CHILDREN: usize = 4;

/// A tree in which each node holds a run of [`OWN`] numbers, and deals the later runs out among
/// its children. No child is empty, so equal sets are equal trees.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SharedSet {
    own: [u64; WORDS],
    children: [Option<Arc<Self>>; CHILDREN],
}

/// The child that holds `number`, and what it is called there.
fn descend(number: usize) -> Option<(usize, usize)> {
    let run = (number / OWN).checked_sub(1)?;
    Some((run % CHILDREN, run / CHILDREN * OWN + number % OWN))
}

impl SharedSet {
    pub fn contains(&self, number: usize) -> bool {
        match descend(number) {
            None => self.own[number / 64] >> (number % 64) & 1 != 0,
            Some((child, inner)) => {
                self.children[child].as_ref().is_some_and(|c| c.contains(inner))
            }
        }
    }

    /// Returns whether `number` was there.
    pub fn set(&mut self, number: usize, is_member: bool) -> bool {
        let was_member = self.contains(number);
        if was_member != is_member {
            self.toggle(number);
        }
        was_member
    }

    fn toggle(&mut self, number: usize) {
        let Some((child, inner)) = descend(number) else {
            return self.own[number / 64] ^= 1 << (number % 64);
        };
        Arc::make_mut(self.children[child].get_or_insert_default()).toggle(inner);
        self.children[child].take_if(|child| **child == Self::default());
    }

    pub fn unite(&mut self, other: &Self) {
        self.own.iter_mut().zip(other.own).for_each(|(ours, theirs)| *ours |= theirs);
        for (ours, theirs) in self.children.iter_mut().zip(&other.children) {
            if is_within(ours, theirs) {
                ours.clone_from(theirs);
            } else if !is_within(theirs, ours)
                && let (Some(ours), Some(theirs)) = (ours, theirs)
            {
                Arc::make_mut(ours).unite(theirs);
            }
        }
    }
}

fn is_within(part: &Option<Arc<SharedSet>>, whole: &Option<Arc<SharedSet>>) -> bool {
    let (Some(part), Some(whole)) = (part, whole) else { return part.is_none() };
    Arc::ptr_eq(part, whole)
        || (part.own.iter().zip(whole.own).all(|(part, whole)| part & !whole == 0)
            && part.children.iter().zip(&whole.children).all(|(a, b)| is_within(a, b)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn copies_change_apart_and_agree_with_plain_sets() {
        let mut rng = fastrand::Rng::with_seed(1);
        let numbers = Vec::from_iter((0..12).map(|power| rng.usize(..64 << power)));
        let mut sets = vec![(SharedSet::default(), BTreeSet::new()); 4];
        for _ in 0..20_000 {
            let (other, number) = (sets[rng.usize(..4)].clone(), numbers[rng.usize(..12)]);
            let (shared, plain) = &mut sets[rng.usize(..4)];
            match rng.u8(..10) {
                0 => (*shared, *plain) = other.clone(),
                1 => {
                    shared.unite(&other.0);
                    plain.extend(&other.1);
                }
                2..5 => assert_eq!(shared.set(number, true), !plain.insert(number)),
                _ => assert_eq!(shared.set(number, false), plain.remove(&number)),
            }
            assert_eq!(*shared == other.0, *plain == other.1);
            for (shared, plain) in &sets {
                assert!(numbers.iter().all(|&n| shared.contains(n) == plain.contains(&n)));
            }
        }
    }
}
