// Without LLVM's coalescer, a move feeds a copy into half of a pair, and that copy becomes a KILL.
// Hexagon's copy propagation would have the KILL read the move's source, and delete the move.
// FLAGS: --target hexagon --llc-flag=-join-liveintervals=false
// ALLOCATORS: best irc
// REFUSED BY TEXT: cannot carry the target
#include "hexagon_pairs.c"
