// The `regatta serve` process, which makes every decision.

#ifndef REGATTA_SERVER_H
#define REGATTA_SERVER_H

#include "Wire.h"
#include <array>
#include <sys/types.h>

namespace llvm {
class MachineFunction;
}

namespace regatta {

enum class Request { Options, Machine, Select, Function, Finished, Scheduled, Formed };

inline Writer beginRequest(Request Kind) {
  Writer Out;
  Out.number(static_cast<unsigned>(Kind));
  return Out;
}

/// Any failure ends the process and stops the compiler.
class Server {
public:
  /// Starts the `regatta` that stands beside this library, and checks its version.
  Server();
  Server(const Server &) = delete;
  ~Server() { end(); }

  struct Answer {
    enum {
      Continue,
      Stop,
      Apply,
      Time,
      Take,
      Try,
      Prepare,
      Repeat,
      Detail,
      Form,
      Keep,
      Order
    } Kind;
    /// Valid until the next request.
    Reader Rest;
  };

  /// Sends the two as one request. Never returns a `Stop`.
  Answer ask(const Writer &Request, const Writer &Sequel = {});

private:
  void send(std::array<StringRef, 3> Pieces);
  /// The result is valid until the next call.
  StringRef receive(size_t Count);
  /// Kills and reaps the process, and returns its wait status.
  int end();
  [[noreturn]] void fail(const Twine &Message);
  [[noreturn]] void lost();

  std::string Program;
  pid_t Process = 0;
  int Socket = -1;
  /// A short reply takes one system call, its length included.
  SmallVector<char, 0> Buffer;
  /// What is in it, and has not been received yet.
  StringRef Unread;
};

/// The function that the server wants to see again once it is finished, if there is one.
struct LastRound {
  const MachineFunction *Wanted = nullptr;
  Server *Process = nullptr;
};

} // namespace regatta

#endif
