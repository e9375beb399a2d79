//! What the pass gets back, in `postcard`'s encoding. `plugin/Server.h` has the kinds in this order.

use serde::Serialize;

use crate::frontend::edits::{Preparation, Repeat, Rewrite};
use crate::frontend::packets::finished::Proposal;
use crate::frontend::target::registers::ClassId;
use crate::regalloc::problem::Inst;

#[derive(Serialize)]
pub enum Reply {
    /// Nothing to do. A function is then greedy's.
    Continue,
    /// Stop the compiler with this message.
    Stop(String),
    Apply {
        rewrite: Rewrite,
        /// See `plugin/PrivateFrame.h`.
        counts_on_shrink_wrapping: bool,
        /// A line for the object's `.comment`.
        ident: String,
        /// Whether to send the function again once it is finished.
        wants_finished: bool,
    },
    /// Send the function again with its timing, and that of these classes.
    Time(Vec<ClassId>),
    /// The function that was asked about is Regatta's.
    Take,
    /// Send the function again with greedy's result.
    Try,
    /// Make these changes, and send the function again.
    Prepare(Vec<(Inst, Preparation)>),
    /// Repeat these loops, and send the function again.
    Repeat(Vec<Repeat>),
    /// To the options: describe even unoptimised functions in detail.
    Detail,
    /// Have the packetiser form these, and send what it makes of them.
    Form(Vec<Proposal>),
    /// For each proposal: whether it is to take the place of the packets that were there.
    Keep(Vec<bool>),
    /// For each block: its instructions in their new order, or none if they stay as they are.
    Order(Vec<Vec<Inst>>),
}

impl Reply {
    /// Whether the function is to be sent again.
    pub fn awaits_function(&self) -> bool {
        matches!(self, Self::Time(_) | Self::Try | Self::Prepare(_) | Self::Repeat(_))
    }
}
