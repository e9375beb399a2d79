// Carries out the `Rewrite` of `src/frontend/edits.rs`.

#ifndef REGATTA_APPLY_H
#define REGATTA_APPLY_H

#include "Describe.h"

namespace regatta {

/// Leaves no mention of a virtual register. `Parts` must be what the function was described with.
/// Returns the swaps that it inserted, which no hook of the target's would recognise.
std::vector<const MachineInstr *> applyRewrite(Reader &In, MachineFunction &MF,
                                               const Inventory &Parts);

} // namespace regatta

#endif
