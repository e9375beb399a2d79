// Records each function before and after LLVM's own allocator, for `regatta check`. The code that
// LLVM generates stays as it is.

#ifndef REGATTA_RECORD_H
#define REGATTA_RECORD_H

#include "llvm/CodeGen/RegAllocRegistry.h"

namespace regatta {

/// Whether `-regatta-record=` has been given.
bool isRecording();

/// Stands in the allocator's place, and schedules `Allocator` between two snapshots. Null means
/// LLVM's usual one.
llvm::FunctionPass *createRecordingPass(llvm::FunctionPass *Allocator);

/// Has `Action` called once `-regatta-record=` is given.
void onRecording(std::function<void()> Action);

} // namespace regatta

#endif
