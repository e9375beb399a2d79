// Carries out the `Rewrite` of `src/frontend/edits.rs`.

#ifndef REGATTA_APPLY_H
#define REGATTA_APPLY_H

#include "Describe.h"

namespace regatta {

/// Leaves no mention of a virtual register. `Parts` must be what the function was described with.
void applyRewrite(Reader &In, MachineFunction &MF, const Inventory &Parts);

} // namespace regatta

#endif
