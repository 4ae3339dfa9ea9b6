#include "schema/import/pickle.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "schema/base/error.hpp"
#include "schema/import/pickle_opcodes.hpp"

namespace memtally {
namespace {

using Container = PickleValue::Container;

/// The stack machine that a pickle is a program for, without the instructions that call anything.
class Unpickler {
 public:
  Unpickler(std::string_view bytes, std::deque<Container>& containers)
      : rest_(bytes), containers_(containers) {}

  PickleValue run() {
    for (;;) {
      const auto opcode = static_cast<PickleOpcode>(take_number(1));
      if (opcode == PickleOpcode::stop) return top();
      if (!read_scalar(opcode) && !build_container(opcode) && !keep_state(opcode))
        throw Error(
            "it is a pickle, but no snapshot of PyTorch's memory: it holds Python objects or is damaged. "
            "memtally reads only plain data");
    }
  }

 private:
  bool read_scalar(PickleOpcode opcode) {
    using enum PickleOpcode;
    switch (opcode) {
      case none:
        return push({});
      case binfloat:
        take(sizeof(double));
        return push({});
      case newtrue:
        return push(1);
      case newfalse:
        return push(0);
      case binint1:
        return push(take_signed(1) & 0xFF);
      case binint2:
        return push(take_signed(2) & 0xFFFF);
      case binint:
        return push(take_signed(4));
      case long1:
        return push(take_signed(take_number(1)));
      case short_binunicode:
      case short_binbytes:
        return push(take(take_number(1)));
      case binunicode:
      case binbytes:
        return push(take(take_number(4)));
      default:
        return false;
    }
  }

  bool build_container(PickleOpcode opcode) {
    using enum PickleOpcode;
    switch (opcode) {
      case empty_dict:
        return push(&containers_.emplace_back(Container{.is_dictionary = true}));
      case empty_list:
      case empty_set:
      case empty_tuple:
        return make_tuple(0);
      case tuple1:
        return make_tuple(1);
      case tuple2:
        return make_tuple(2);
      case tuple3:
        return make_tuple(3);
      case tuple:
      case frozenset:
        return make_tuple(items_since_mark());
      case append:
        return extend(1);
      case setitem:
        return extend(2);
      case appends:
      case additems:
      case setitems:
        return extend(items_since_mark());
      default:
        return false;
    }
  }

  bool keep_state(PickleOpcode opcode) {
    using enum PickleOpcode;
    switch (opcode) {
      case proto:
        take(1);
        return true;
      case frame:
        take(sizeof(std::uint64_t));
        return true;
      case mark:
        marks_.push_back(stack_.size());
        check_depth(marks_.size());
        return true;
      case memoize:
        return remember(memo_.size());
      case binput:
        return remember(take_number(1));
      case long_binput:
        return remember(take_number(4));
      case binget:
        return recall(take_number(1));
      case long_binget:
        return recall(take_number(4));
      default:
        return false;
    }
  }

  static void require(bool is_sound) {
    if (!is_sound) throw Error("it is a damaged pickle");
  }
  static void check_depth(std::size_t depth) {
    if (depth > Pickle::max_depth)
      throw Error("it is a pickle that nests deeper than " + std::to_string(Pickle::max_depth) +
                  " levels, and so no snapshot of PyTorch's memory");
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size())
      throw Error("it is a pickle that is cut short. Was it still being written, or copied only in part?");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }
  /// Reads a little-endian number. Of a longer one, only the low 64 bits are kept.
  std::uint64_t take_number(std::uint64_t count) {
    const std::string_view bytes = take(count).substr(0, sizeof(std::uint64_t));
    std::uint64_t number = 0;
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte)
      number = number << 8U | static_cast<std::uint8_t>(*byte);
    return number;
  }
  std::int64_t take_signed(std::uint64_t count) {
    const std::uint64_t unused_bits =
        count == 0 ? 0 : 8 * (sizeof(std::uint64_t) - std::min(count, sizeof(std::uint64_t)));
    return static_cast<std::int64_t>(take_number(count) << unused_bits) >> unused_bits;
  }

  bool push(PickleValue::Content content) {
    stack_.emplace_back(content);
    return true;
  }
  PickleValue top() {
    require(!stack_.empty());
    return stack_.back();
  }
  std::size_t items_since_mark() {
    require(!marks_.empty() && marks_.back() <= stack_.size());
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }
  void move_items(std::size_t count, Container& container) {
    for (const PickleValue& item : std::span(stack_).last(count)) {
      if (item.container() != nullptr)
        container.depth = std::max(container.depth, item.container()->depth + 1);
    }
    check_depth(container.depth);
    container.items.insert(container.items.end(), stack_.end() - static_cast<std::ptrdiff_t>(count),
                           stack_.end());
    stack_.resize(stack_.size() - count);
  }
  bool make_tuple(std::size_t count) {
    require(count <= stack_.size());
    move_items(count, containers_.emplace_back());
    return push(&containers_.back());
  }
  bool extend(std::size_t count) {
    require(count < stack_.size());
    Container* container = stack_[stack_.size() - count - 1].container();
    require(container != nullptr && (!container->is_dictionary || count % 2 == 0));
    move_items(count, *container);
    return true;
  }
  /// Python numbers what it remembers without gaps.
  bool remember(std::uint64_t index) {
    require(index <= memo_.size());
    if (index == memo_.size()) memo_.emplace_back();
    memo_[index] = top();
    return true;
  }
  bool recall(std::uint64_t index) {
    require(index < memo_.size());
    stack_.push_back(memo_[index]);
    return true;
  }

  std::string_view rest_;
  std::deque<Container>& containers_;
  std::vector<PickleValue> stack_;
  std::vector<std::size_t> marks_;
  std::deque<PickleValue> memo_;
};

}  // namespace

bool is_pickle(const Path& file) {
  constexpr char oldest_protocol = 2;
  constexpr char newest_protocol = 5;
  std::array<char, 2> start{};
  std::ifstream(file, std::ios::binary).read(start.data(), start.size());
  return static_cast<PickleOpcode>(start[0]) == PickleOpcode::proto && start[1] >= oldest_protocol &&
         start[1] <= newest_protocol;
}

std::string_view PickleValue::text() const {
  const auto* text = std::get_if<std::string_view>(&content_);
  return text != nullptr ? *text : std::string_view();
}

Container* PickleValue::container() const {
  const auto* container = std::get_if<Container*>(&content_);
  return container != nullptr ? *container : nullptr;
}

std::span<const PickleValue> PickleValue::list() const {
  if (!is_list()) return {};
  return container()->items;
}

PickleValue PickleValue::operator[](std::string_view key) const {
  // No dictionary of a snapshot comes near this size. The bound keeps a look-up cheap in any file.
  constexpr std::size_t max_entries = 64;
  if (container() == nullptr || !container()->is_dictionary) return {};
  const std::vector<PickleValue>& items = container()->items;
  for (std::size_t i = 0; i + 1 < std::min(items.size(), 2 * max_entries); i += 2) {
    if (items[i].text() == key) return items[i + 1];
  }
  return {};
}

Pickle::Pickle(std::string_view bytes) : root_(Unpickler(bytes, containers_).run()) {}

}  // namespace memtally
