// The data flow behind the check on the finished frame.

#ifndef REGATTA_FRAMEFLOW_H
#define REGATTA_FRAMEFLOW_H

#include "FrameCheck.h"

namespace regatta {

/// Says what is wrong, if anything is. Saves and restores are checked if they are among `Edits`.
std::optional<std::string> findFrameFault(const MachineFunction &MF, const FrameEdits &Edits,
                                          bool HasAddedSaves, MaskUnits &Masks);

/// The same for saves and restores alone, where frame code can no longer be told from the body.
std::optional<std::string> findSaveFault(const MachineFunction &MF, MaskUnits &Masks);

} // namespace regatta

#endif
