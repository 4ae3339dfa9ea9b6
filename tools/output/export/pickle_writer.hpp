// Writes plain data as a Python pickle, piece by piece. It uses only opcodes that PyTorch's viewer reads too.
#pragma once

#include <algorithm>
#include <bit>
#include <string>
#include <unordered_map>
#include <utility>

#include "schema/base/text.hpp"
#include "schema/import/pickle_opcodes.hpp"
#include "tools/open/sink.hpp"

namespace memtally {

class PickleWriter {
 public:
  explicit PickleWriter(Sink& sink) : sink_(sink) {
    constexpr std::uint64_t protocol = 4;
    put(PickleOpcode::proto, protocol, 1);
  }

  void number(std::uint64_t value) {
    if (value <= INT32_MAX) return put(PickleOpcode::binint, value, 4);
    const auto length =
        static_cast<std::size_t>(std::bit_width(std::min<std::uint64_t>(value, INT64_MAX))) / 8 + 1;
    put(PickleOpcode::long1, length, 1);
    put_bytes(std::min<std::uint64_t>(value, INT64_MAX), length);
  }
  void flag(bool value) { put(value ? PickleOpcode::newtrue : PickleOpcode::newfalse); }
  /// Each string is written once. Python refuses one that is not UTF-8, so such bytes are escaped.
  void text(const std::string& value) {
    shared(texts_, value, [&] {
      const std::string valid = printable(value);
      put(PickleOpcode::binunicode, valid.size(), 4);
      buffer_ += valid;
    });
  }
  void pair(std::uint64_t first, std::uint64_t second) {
    number(first);
    number(second);
    put(PickleOpcode::tuple2);
  }
  void member(const std::string& key, std::uint64_t value) {
    text(key);
    number(value);
  }
  void member(const std::string& key, const std::string& value) {
    text(key);
    text(value);
  }

  void list(auto write_items) { container(PickleOpcode::empty_list, write_items, PickleOpcode::appends); }
  /// `write_members` writes keys and values in turn.
  void dictionary(auto write_members) {
    container(PickleOpcode::empty_dict, write_members, PickleOpcode::setitems);
  }

  /// Calls `write` for a key that is new in `known`, and else refers to the value that it wrote then.
  template <class Key>
  void shared(std::unordered_map<Key, std::uint32_t>& known, const Key& key, auto write) {
    if (const auto found = known.find(key); found != known.end())
      return put(PickleOpcode::long_binget, found->second, 4);
    write();
    put(PickleOpcode::memoize);
    known[key] = remembered_++;
  }

  void finish() {
    put(PickleOpcode::stop);
    sink_.write(buffer_);
  }

 private:
  void container(PickleOpcode empty, auto write, PickleOpcode fill) {
    put(empty);
    put(PickleOpcode::mark);
    write();
    put(fill);
  }
  void put(PickleOpcode opcode, std::uint64_t argument = 0, std::size_t length = 0) {
    constexpr std::size_t buffer_size = 65536;
    if (buffer_.size() >= buffer_size) sink_.write(std::exchange(buffer_, {}));
    buffer_ += static_cast<char>(opcode);
    put_bytes(argument, length);
  }
  void put_bytes(std::uint64_t value, std::size_t length) {
    for (; length != 0; --length, value >>= 8U) buffer_ += static_cast<char>(value);
  }

  Sink& sink_;
  std::string buffer_;
  std::unordered_map<std::string, std::uint32_t> texts_;
  std::uint32_t remembered_ = 0;
};

}  // namespace memtally
