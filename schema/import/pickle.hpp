// Reads the data in a Python pickle. Nothing in one is ever run: a pickle that names a class or a function is
// refused.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "schema/base/file.hpp"

namespace memtally {

/// Returns whether a file starts as a pickle of protocol 2 or later does.
bool is_pickle(const Path& file);

/// One value of a Pickle, which must outlive it. Asking for what it is not gives an empty answer.
class PickleValue {
 public:
  /// A list, tuple, set or dictionary. In a dictionary, keys and values alternate.
  struct Container {
    std::vector<PickleValue> items{};
    std::uint32_t depth = 1;
    bool is_dictionary = false;
  };
  /// None and floating-point numbers are all std::monostate.
  using Content = std::variant<std::monostate, std::int64_t, std::string_view, Container*>;

  PickleValue() = default;
  explicit PickleValue(Content content) : content_(content) {}

  [[nodiscard]] bool is_number() const { return std::holds_alternative<std::int64_t>(content_); }
  [[nodiscard]] bool is_list() const { return container() != nullptr && !container()->is_dictionary; }
  [[nodiscard]] std::int64_t number() const { return is_number() ? std::get<std::int64_t>(content_) : 0; }
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::span<const PickleValue> list() const;
  /// Looks a key up among the first entries of a dictionary.
  [[nodiscard]] PickleValue operator[](std::string_view key) const;
  [[nodiscard]] Container* container() const;

 private:
  Content content_;
};

class Pickle {
 public:
  /// A snapshot of PyTorch's nests 7 deep.
  static constexpr std::uint32_t max_depth = 64;

  /// `bytes` must outlive this. Throws, with the cause, unless they are a whole pickle of plain data.
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  [[nodiscard]] PickleValue root() const { return root_; }

 private:
  /// The containers are owned here and not by each other, since a pickle may share them or make them hold
  /// themselves.
  std::deque<PickleValue::Container> containers_;
  PickleValue root_;
};

}  // namespace memtally
