// Carries out the `Preparation`s of `src/frontend/edits.rs`, after which a function is described
// anew.

#ifndef REGATTA_PREPARE_H
#define REGATTA_PREPARE_H

#include "Describe.h"

namespace regatta {

/// `Parts` must be what the function was described with.
void prepare(Reader &In, const Inventory &Parts);

} // namespace regatta

#endif
