#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "schema/base/terms.hpp"
#include "schema/query/recording.hpp"

namespace memtally {

/// One function call in a stack. Fields that are unknown are empty or 0.
struct Frame {
  std::string function{};
  std::string file{};
  int line = 0;
  std::string module{};
  std::uint64_t offset = 0;
  bool module_was_read = false;  ///< This is false if the module's file was missing, or had been rebuilt.

  [[nodiscard]] bool is_python() const { return module == python_module; }
  /// Such a frame is no call. It is the innermost, and its `function` says what the block is for.
  [[nodiscard]] bool is_label() const { return module == label_module; }
  /// Calls on one source line are equal, although a compiler may have given them several addresses.
  std::strong_ordering operator<=>(const Frame& other) const { return identity() <=> other.identity(); }
  bool operator==(const Frame& other) const { return identity() == other.identity(); }
  [[nodiscard]] std::tuple<const std::string&, const std::string&, int, const std::string&, std::uint64_t>
  identity() const {
    return {function, file, line, module, line != 0 ? 0 : offset};
  }
};

/// A shared pointer to a Frame that compares by value. Thousands of stacks share a few hundred frames with
/// long names.
class SharedFrame {
 public:
  explicit SharedFrame(Frame frame) : frame_(std::make_shared<const Frame>(std::move(frame))) {}

  const Frame* operator->() const { return frame_.get(); }
  operator const Frame&() const { return *frame_; }
  bool operator==(const SharedFrame& other) const {
    return frame_ == other.frame_ || *frame_ == *other.frame_;
  }
  std::strong_ordering operator<=>(const SharedFrame& other) const {
    return frame_ == other.frame_ ? std::strong_ordering::equal : *frame_ <=> *other.frame_;
  }

 private:
  std::shared_ptr<const Frame> frame_;
};

/// The innermost frame comes first.
using Stack = std::vector<SharedFrame>;

/// Builds stacks from a recording, and caches the frames so that each is read only once.
class StackReader {
 public:
  explicit StackReader(const Recording& recording) : recording_(recording) {}

  [[nodiscard]] const Recording& recording() const { return recording_; }
  /// Inlined calls become frames of their own, and the frames of CUDA's runtime are left out.
  Stack read(StackId stack);

 private:
  struct Node {
    StackId parent = 0;
    const Stack* frames = nullptr;
  };

  const Node& node(StackId id);

  const Recording& recording_;
  std::unordered_map<StackId, Node> nodes_;
  std::map<std::pair<std::int64_t, std::uint64_t>, Stack> addresses_;
};

}  // namespace memtally
