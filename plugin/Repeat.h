// Repeats loops of one block word for word, for `--unroll-loops`. The server proves the result.

#ifndef REGATTA_REPEAT_H
#define REGATTA_REPEAT_H

#include "Describe.h"

namespace regatta {

/// Reads a list of blocks, each with how many times it is to stand in a row. `Parts` is then stale.
void repeatLoops(Reader &In, MachineFunction &MF, const Inventory &Parts);

} // namespace regatta

#endif
