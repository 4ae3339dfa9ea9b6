#include "schema/import/snapshot_stacks.hpp"

namespace memtally {
namespace {

constexpr std::uint32_t python_module_id = 1;
/// A snapshot does not say which library a native frame is in, so all are put into that of the allocator.
constexpr std::uint32_t native_module_id = 2;
/// The exception is a stack with nothing of Python or PyTorch in it, whose source lines are the program's
/// own.
constexpr std::uint32_t program_module_id = 3;
/// A recording cuts names at this length too.
constexpr std::size_t longest_name = 8192;

bool is_script(std::string_view file, std::int64_t line) {
  return line > 0 && !file.ends_with(".cpp") && !file.ends_with(".h") && !file.ends_with(".c") &&
         !file.ends_with(".cc") && !file.ends_with(".cu") && !file.ends_with(".S") && file != "??";
}

/// Of the native frames, reports use only those that name the backward pass or a workspace.
bool says_something(std::string_view function) {
  return function.starts_with("torch::autograd::") || function.find("at::cuda::") != std::string_view::npos;
}

}  // namespace

SnapshotStacks::SnapshotStacks(EventFeed& feed, ReadingAllowance& allowance)
    : feed_(feed), allowance_(allowance) {
  feed.send(event::Module{.id = python_module_id, .path = feed.text(python_module)});
  feed.send(event::Module{.id = native_module_id, .path = feed.text("torch/lib/libc10_cuda.so")});
  feed.send(event::Module{.id = program_module_id, .path = feed.text("program")});
}

StackId SnapshotStacks::of_block(PickleValue frames) {
  const auto [entry, is_new] = known_lists_.try_emplace(frames.container());
  if (!is_new) return entry->second;
  const auto list = frames.list();
  allowance_.spend(list.size());
  StackId stack = 0;
  for (auto frame = list.rbegin(); frame != list.rend(); ++frame) {
    const std::string_view function = (*frame)["name"].text().substr(0, longest_name);
    const std::string_view file = (*frame)["filename"].text().substr(0, longest_name);
    if (const std::int64_t line = (*frame)["line"].number(); is_script(file, line)) {
      stack = child_of(stack, python_module_id, function, file, static_cast<std::int32_t>(line));
    } else if (says_something(function)) {
      stack = child_of(stack, native_module_id, function.substr(0, function.find('(')), "", 0);
    }
  }
  if (stack != 0) return entry->second = stack;
  for (auto frame = list.rbegin(); frame != list.rend(); ++frame) {
    if (const std::int64_t line = (*frame)["line"].number(); line > 0)
      stack = child_of(stack, program_module_id, (*frame)["name"].text().substr(0, longest_name),
                       (*frame)["filename"].text().substr(0, longest_name), static_cast<std::int32_t>(line));
  }
  return entry->second = stack;
}

StackId SnapshotStacks::of_segment(PickleValue frames) {
  return child_of(of_block(frames), native_module_id, "CUDACachingAllocator::malloc", "", 0);
}

StackId SnapshotStacks::child_of(StackId parent, std::uint32_t module, std::string_view function,
                                 std::string_view file, std::int32_t line) {
  const auto [place, is_new_line] = offsets_.try_emplace({module, function, file, line}, offsets_.size() + 1);
  const std::uint32_t offset = place->second;
  if (is_new_line)
    feed_.send(event::SourceLine{module, offset, feed_.text(std::string(function)),
                                 feed_.text(std::string(file)), line});
  const auto [node, is_new] = nodes_.try_emplace({parent, offset}, nodes_.size() + 1);
  if (is_new)
    feed_.send(event::StackNode{.offset = offset, .id = node->second, .parent = parent, .module = module});
  return node->second;
}

}  // namespace memtally
