// The `regatta serve` process, which makes every decision.

#ifndef REGATTA_SERVER_H
#define REGATTA_SERVER_H

#include "Wire.h"
#include <sys/types.h>

namespace regatta {

/// Any failure ends the process and stops the compiler.
class Server {
public:
  /// Starts the `regatta` that stands beside this library, and checks its version.
  Server();
  Server(const Server &) = delete;
  ~Server() { end(); }

  struct Answer {
    enum { Continue, Stop, Apply, Time, Take, Try, Prepare, Repeat } Kind;
    /// Valid until the next request.
    Reader Rest;
  };

  /// Never returns a `Stop`.
  Answer ask(const Writer &Request);

private:
  void send(const char *Bytes, size_t Count);
  void receive(char *Bytes, size_t Count);
  /// Kills and reaps the process, and returns its wait status.
  int end();
  [[noreturn]] void fail(const Twine &Message);
  [[noreturn]] void lost();

  std::string Program;
  pid_t Process = 0;
  int Socket = -1;
  std::string Reply;
};

} // namespace regatta

#endif
