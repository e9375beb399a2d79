//! The allocators by name.

use std::sync::OnceLock;

use super::{
    Allocator, Method, binpack, briggs, chaitin, chordal, external, irc, linear_scan, little,
    lossy, optimistic, puzzle, ssa,
};

pub(super) const BEST: Allocator = Allocator {
    name: "best",
    summary: "a search for the cheapest spills, saves and moves, from ssa and irc",
    method: Method::Best,
};

pub(super) const IRC: Allocator = Allocator {
    name: "irc",
    summary: "iterated register coalescing (George and Appel)",
    method: Method::Assign(irc::assign),
};

pub(super) const CHORDAL: Allocator = Allocator {
    name: "chordal",
    summary: "colouring by maximum cardinality search (Pereira and Palsberg)",
    method: Method::Assign(chordal::assign),
};

pub(super) const SSA: Allocator = Allocator {
    name: "ssa",
    summary: "spill first, then colour in dominance order (Hack and Goos)",
    method: Method::Assign(ssa::assign),
};

pub(super) const PUZZLE: Allocator = Allocator {
    name: "puzzle",
    summary: "one puzzle for each instruction (Pereira and Palsberg)",
    method: Method::Assign(puzzle::assign),
};

const LOCAL: Allocator = Allocator {
    name: "local",
    summary: "registers only within a block and between calls; the default at -O0",
    method: Method::Local,
};

const BUILT_IN: &[Allocator] = &[
    BEST,
    SSA,
    PUZZLE,
    CHORDAL,
    IRC,
    Allocator {
        name: "chaitin",
        summary: "aggressive coalescing, and spilling during simplification (Chaitin)",
        method: Method::Assign(chaitin::assign),
    },
    Allocator {
        name: "briggs",
        summary: "optimistic colouring and conservative coalescing (Briggs, Cooper and Torczon)",
        method: Method::Assign(briggs::assign),
    },
    Allocator {
        name: "optimistic",
        summary: "aggressive coalescing that is undone instead of spilled (Park and Moon)",
        method: Method::Assign(optimistic::assign),
    },
    Allocator {
        name: "lossy",
        summary: "one graph, patched after spilling (Cooper and Dasgupta)",
        method: Method::Assign(lossy::assign),
    },
    Allocator {
        name: "linear-scan",
        summary: "one pass over intervals (Poletto and Sarkar); fastest",
        method: Method::Scan(linear_scan::assign),
    },
    Allocator {
        name: "binpack",
        summary: "second-chance binpacking (Traub, Holloway and Smith)",
        method: Method::Scan(binpack::assign),
    },
    Allocator {
        name: "little",
        summary: "a model of registers and slots, carried forwards (Wang)",
        method: Method::Scan(little::assign),
    },
    LOCAL,
    Allocator {
        name: "exact",
        summary: "allocation and scheduling as one constraint model, after Unison; slow",
        method: Method::Exact,
    },
    #[cfg(feature = "ilp")]
    Allocator {
        name: "ilp",
        summary: "optimal spilling (Appel and George), then optimal coalescing (Grund and Hack); slow",
        method: Method::Ilp,
    },
];
pub const DEFAULT: &Allocator = &BEST;
/// The default for a function that is not optimised.
pub const UNOPTIMISED: &Allocator = &LOCAL;

static EXTERNAL: OnceLock<Vec<Allocator>> = OnceLock::new();

pub fn all() -> impl Iterator<Item = &'static Allocator> + Clone {
    BUILT_IN.iter().chain(EXTERNAL.get().into_iter().flatten())
}

/// Adds another crate's allocators, once.
pub fn extend(external: &[external::Allocator]) -> Result<(), String> {
    for (place, &external::Allocator { name, .. }) in external.iter().enumerate() {
        let is_word = name.starts_with(char::is_alphabetic)
            && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        if !is_word || by_name(name).is_some() || external[..place].iter().any(|a| a.name == name) {
            return Err(format!(
                "an allocator cannot be named `{name}`: that is taken, or not one word"
            ));
        }
    }
    let entry = |&external::Allocator { name, summary, colour }: &external::Allocator| Allocator {
        name,
        summary,
        method: Method::External(colour),
    };
    EXTERNAL
        .set(external.iter().map(entry).collect())
        .map_err(|_| "allocators were added twice".into())
}

pub fn by_name(name: &str) -> Option<&'static Allocator> {
    all().find(|allocator| allocator.name == name)
}

/// What to say to someone who asks for `name`, which [`by_name`] does not know.
pub fn alternatives_to(name: &str) -> String {
    let names: Vec<&str> = all().map(|allocator| allocator.name).collect();
    match name {
        "ilp" => "`ilp` needs a Regatta that was built with `--features ilp`".to_owned(),
        _ => format!("the allocators are {}", names.join(", ")),
    }
}
