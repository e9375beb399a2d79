// The encoding of messages, which is that of Rust's `postcard`: numbers, booleans and the tags of
// enums and options are ULEB128; a string or list is its length and then its items; a struct is its
// fields in order. `src/frontend/plugin/request.rs` and `reply.rs` define the messages.

#ifndef REGATTA_WIRE_H
#define REGATTA_WIRE_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"
#include <optional>
#include <string>

namespace regatta {
using namespace llvm;

/// Stops the compiler with an ordinary error, and removes its unfinished output.
[[noreturn]] void stop(const Twine &Message);

class Writer {
public:
  void number(uint64_t Value) {
    for (; Value >= 0x80; Value >>= 7)
      Bytes.push_back(static_cast<char>(Value | 0x80));
    Bytes.push_back(static_cast<char>(Value));
  }

  /// Packs booleans into a number, the first into the lowest bit.
  template <size_t Count> void bits(const bool (&Flags)[Count]) {
    uint64_t Value = 0;
    for (size_t Place = 0; Place != Count; ++Place)
      Value |= uint64_t(Flags[Place]) << Place;
    number(Value);
  }

  void option(std::optional<unsigned> Value) {
    number(Value.has_value());
    if (Value)
      number(*Value);
  }

  /// The sign goes in the lowest bit.
  void signedNumber(int64_t Value) { number(uint64_t(Value) << 1 ^ uint64_t(Value >> 63)); }

  void string(StringRef Text) {
    number(Text.size());
    Bytes.append(Text.begin(), Text.end());
  }

  template <typename Range, typename Fn> void list(Range &&Items, Fn WriteItem) {
    uint64_t Count = 0;
    for ([[maybe_unused]] auto &&Item : Items)
      ++Count;
    number(Count);
    for (auto &&Item : Items)
      WriteItem(Item);
  }

  template <typename Range> void numbers(Range &&Items) {
    list(Items, [&](auto Item) { number(static_cast<uint64_t>(Item)); });
  }

  void append(const Writer &Other) { Bytes.append(Other.Bytes); }

  StringRef bytes() const { return {Bytes.data(), Bytes.size()}; }
  void clear() { Bytes.clear(); }

private:
  SmallVector<char, 128> Bytes;
};

class Reader {
public:
  explicit Reader(StringRef Bytes) : Rest(Bytes) {}

  unsigned number() {
    unsigned Value = 0;
    for (unsigned Shift = 0; Shift < 32; Shift += 7) {
      auto Byte = static_cast<unsigned char>(take(1).front());
      Value |= (Byte & 0x7fu) << Shift;
      if (Byte < 0x80)
        return Value;
    }
    malformed();
  }

  StringRef string() { return take(number()); }

  template <typename Fn> void list(Fn ReadItem) {
    for (unsigned Count = number(); Count != 0; --Count)
      ReadItem();
  }

  /// Reads a list that has an entry for each of `All`.
  template <typename Items, typename Fn> void listFor(Items &All, Fn ReadEntry) {
    if (number() != All.size())
      malformed();
    for (auto &Item : All)
      ReadEntry(Item);
  }

  /// Reads an index, and returns that item.
  template <typename Items> auto &itemOf(Items &All) {
    unsigned Index = number();
    if (Index >= All.size())
      malformed();
    return All[Index];
  }

  [[noreturn]] static void malformed() { stop("the allocator's process sent a malformed reply"); }

private:
  StringRef take(size_t Count) {
    if (Count > Rest.size())
      malformed();
    StringRef Taken = Rest.take_front(Count);
    Rest = Rest.drop_front(Count);
    return Taken;
  }

  StringRef Rest;
};

} // namespace regatta

#endif
