#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "schema/base/terms.hpp"
#include "schema/query/recording.hpp"

namespace memtally {

/// What is unknown is empty or 0.
struct Frame {
  std::string function{};
  std::string file{};
  int line = 0;
  std::string module{};
  std::uint64_t offset = 0;
  bool module_was_read = false;  ///< Otherwise its file was missing, or had been rebuilt.

  [[nodiscard]] bool is_python() const { return module == python_module; }
  // NOLINTNEXTLINE(readability-implicit-bool-conversion): the conversion is the compiler's.
  auto operator<=>(const Frame&) const = default;
};

/// Thousands of stacks share a few hundred frames with long names. This compares by value.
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

/// Innermost first.
using Stack = std::vector<SharedFrame>;

/// Reads each node and each name of a recording once.
class StackReader {
 public:
  explicit StackReader(const Recording& recording) : recording_(recording) {}

  [[nodiscard]] const Recording& recording() const { return recording_; }
  /// With inlined calls as frames of their own, and without those of CUDA's runtime.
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
