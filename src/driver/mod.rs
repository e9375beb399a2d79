//! Takes functions and modules through a front end and the core.
//!
//! [`function`] is the way that every function goes. [`text`] and [`serve`] feed it from the two
//! front ends, and [`module`] chooses between those.

mod allocate;
pub mod bisect;
mod cache;
pub mod check;
pub mod doctor;
mod failure;
mod function;
mod last_round;
mod log;
pub mod module;
mod options;
mod plugin_run;
pub mod profile;
pub mod program;
pub mod record;
mod report;
mod revise;
mod selection;
pub mod serve;
mod stats;
pub mod summary;
pub mod text;
mod text_run;

use std::sync::Arc;
use std::time::Duration;

use crate::frontend::target::description::Description;
use crate::regalloc::allocators::Allocator;
use crate::regalloc::problem::Restriction;
use record::Recorder;

pub use options::{Options, parse_words};
pub use plugin_run::PluginRun;
pub use report::{FunctionReport, ModuleReport, Outcome};
pub use stats::{Stats, statistics_file};

/// The options, and what has been set up for them.
#[derive(Clone)]
pub struct Driver {
    pub options: Arc<Options>,
    /// That of the options, unless a comparison or an annotation has chosen another.
    pub allocator: &'static Allocator,
    /// If not, a function that is not optimised gets a cheaper one from the plugin.
    is_allocator_named: bool,
    pub recorder: Arc<Recorder>,
    /// The user's own, in place of the embedded one.
    pub description: Option<Arc<Description>>,
    /// Whether to work out [`Stats::occupancy`].
    pub keeps_occupancy: bool,
    round: Round,
    restriction: Arc<Restriction>,
}

/// A function that has a [`last_round`] gives that a third of its time limit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Only,
    First,
    Last,
}

impl Round {
    fn share(self, time_limit: Duration) -> Duration {
        match self {
            Self::Only => time_limit,
            Self::First => time_limit - time_limit / 3,
            Self::Last => time_limit / 3,
        }
    }
}

impl Driver {
    /// It records nothing.
    pub fn new(options: Options) -> Self {
        Self {
            allocator: options.allocator(),
            is_allocator_named: options.names_allocator(),
            restriction: Arc::new(options.restriction()),
            options: Arc::new(options),
            recorder: Arc::default(),
            description: None,
            keeps_occupancy: false,
            round: Round::Only,
        }
    }

    pub fn with_allocator(&self, allocator: &'static Allocator) -> Self {
        Self { allocator, is_allocator_named: true, ..self.clone() }
    }

    /// Greedy would not keep to a restriction on registers.
    pub fn takes_incumbent(&self) -> bool {
        self.allocator.takes_incumbent()
            && !self.options.no_incumbent
            && self.restriction.is_empty()
    }

    /// Whether to have greedy run for one.
    pub fn seeks_incumbent(&self) -> bool {
        self.takes_incumbent() && self.allocator.seeks_incumbent(self.options.effort())
    }
}
