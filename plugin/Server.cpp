#include "Server.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <mutex>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace regatta {

// Not `report_fatal_error`, after which clang prints a stack dump and asks for a bug report.
void stop(const Twine &Message) {
  // A linker's threads may all meet the same error, and only the first gets further than this.
  static std::mutex First;
  First.lock();
  errs() << ("regatta: error: " + Message + "\n").str();
  sys::RunInterruptHandlers();
  if (CrashRecoveryContext *Driver = CrashRecoveryContext::GetCurrent())
    Driver->DumpStackAndCleanupOnFailure = false;
  // Destructors would pull LLVM from under those other threads.
  sys::Process::Exit(1, /*NoCleanup=*/true);
}

static std::string programBesideLibrary() {
  Dl_info Library;
  if (!dladdr(reinterpret_cast<void *>(&programBesideLibrary), &Library))
    stop("cannot tell where the plugin was loaded from");
  SmallString<128> Path(sys::path::parent_path(Library.dli_fname));
  sys::path::append(Path, "regatta");
  return Path.str().str();
}

Server::Server() : Program(programBesideLibrary()) {
  // A socket, unlike a pipe, can report a dead reader without raising SIGPIPE.
  int Ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, Ends) != 0)
    stop("cannot open a socket: " + sys::StrError());
  Socket = Ends[0];
  posix_spawn_file_actions_t Actions;
  posix_spawn_file_actions_init(&Actions);
  posix_spawn_file_actions_adddup2(&Actions, Ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&Actions, Ends[1], STDOUT_FILENO);
  const char *Arguments[] = {Program.c_str(), "serve", nullptr};
  int Error = posix_spawn(&Process, Program.c_str(), &Actions, nullptr,
                          const_cast<char **>(Arguments), environ);
  posix_spawn_file_actions_destroy(&Actions);
  close(Ends[1]);
  if (Error)
    stop("cannot start " + Program + ": " + sys::StrError(Error) + "; run `regatta plugin` again");

  // The greeting is a line of text, so that it means the same to every version.
  std::string Greeting;
  for (StringRef Next; Greeting.size() < 100 && (Next = receive(1)) != "\n";)
    Greeting += Next;
  if (Greeting != REGATTA_GREETING)
    fail(Program + " is of another version (`" + Greeting + "`) than this plugin (`" +
         REGATTA_GREETING + "`); run `regatta plugin` again");
}

Server::Answer Server::ask(const Writer &Request, const Writer &Sequel) {
  char Length[4];
  support::endian::write32le(Length, Request.bytes().size() + Sequel.bytes().size());
  send({StringRef(Length, sizeof Length), Request.bytes(), Sequel.bytes()});

  Reader In(receive(support::endian::read32le(receive(sizeof Length).data())));
  unsigned Kind = In.number();
  if (Kind == Answer::Stop)
    fail(In.string());
  bool IsLastRound = Request.bytes().front() >= static_cast<char>(regatta::Request::Finished);
  if (Kind > Answer::Order || (Kind > Answer::Detail) != IsLastRound) {
    end();
    Reader::malformed();
  }
  return {static_cast<decltype(Answer::Kind)>(Kind), In};
}

/// All at once if they fit, since each write would wake the process.
void Server::send(std::array<StringRef, 3> Pieces) {
  while (any_of(Pieces, [](StringRef Piece) { return !Piece.empty(); })) {
    SmallVector<iovec, 3> Vectors;
    for (StringRef Piece : Pieces)
      Vectors.push_back({const_cast<char *>(Piece.data()), Piece.size()});
    msghdr Message = {};
    Message.msg_iov = Vectors.data();
    Message.msg_iovlen = Vectors.size();
    ssize_t Sent = sys::RetryAfterSignal(-1, ::sendmsg, Socket, &Message, MSG_NOSIGNAL);
    if (Sent <= 0)
      lost();
    for (StringRef &Piece : Pieces) {
      size_t Done = std::min<size_t>(Sent, Piece.size());
      Piece = Piece.drop_front(Done);
      Sent -= Done;
    }
  }
}

StringRef Server::receive(size_t Count) {
  constexpr size_t LeastRoom = 1 << 16;
  if (size_t Filled = Unread.size(); Filled < Count) {
    if (Filled != 0)
      std::memmove(Buffer.data(), Unread.data(), Filled);
    Buffer.resize_for_overwrite(std::max(Count, LeastRoom));
    while (Filled < Count) {
      ssize_t Received =
          sys::RetryAfterSignal(-1, ::read, Socket, &Buffer[Filled], Buffer.size() - Filled);
      if (Received <= 0)
        lost();
      Filled += Received;
    }
    Unread = {Buffer.data(), Filled};
  }
  StringRef Bytes = Unread.take_front(Count);
  Unread = Unread.drop_front(Count);
  return Bytes;
}

int Server::end() {
  int Status = 0;
  if (Process != 0) {
    // It finishes each request before it replies, so it has nothing left to save.
    kill(Process, SIGKILL);
    sys::RetryAfterSignal(-1, ::waitpid, Process, &Status, 0);
    close(Socket);
    Process = 0;
  }
  return Status;
}

void Server::fail(const Twine &Message) {
  end();
  stop(Message);
}

void Server::lost() {
  int Status = end();
  if (WIFEXITED(Status))
    stop(Program + " exited with status " + Twine(WEXITSTATUS(Status)) + " before it replied");
  if (WTERMSIG(Status) != SIGKILL)
    stop(Program + " died before it replied: " + strsignal(WTERMSIG(Status)));
  stop(Program + " hung up or was killed before it replied");
}

} // namespace regatta
