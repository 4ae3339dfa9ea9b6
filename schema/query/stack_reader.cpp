#include "schema/query/stack_reader.hpp"

namespace memtally {

Stack StackReader::read(StackId stack) {
  constexpr std::size_t max_frames =
      2048;  // This bounds the cost of a damaged file. Real stacks are shorter.
  Stack frames;
  while (stack != 0 && frames.size() < max_frames) {
    const Node& next = node(stack);
    if (next.frames != nullptr) frames.insert(frames.end(), next.frames->begin(), next.frames->end());
    // A parent always has the lower id, which also ends the walk in a damaged file.
    stack = next.parent < stack ? next.parent : 0;
  }
  return frames;
}

const StackReader::Node& StackReader::node(StackId id) {
  const auto [entry, is_new] = nodes_.try_emplace(id);
  Node& found = entry->second;
  if (!is_new) return found;
  const std::optional<StackNodeRecord> record = recording_.stack_node(id);
  if (!record) return found;
  found.parent = record->parent;

  const auto [address, is_unread] = addresses_.try_emplace({record->module, record->offset});
  found.frames = &address->second;
  if (!is_unread) return found;

  Frame frame{
      .module = record->module_path, .offset = record->offset, .module_was_read = record->is_resolved};
  // A Python frame's offset only numbers a source line within its process, so it must not tell frames apart.
  if (frame.is_python()) frame.offset = 0;
  std::vector<Symbol> symbols = recording_.symbols_at(record->module, record->offset);
  if (symbols.empty()) symbols.emplace_back();
  for (Symbol& symbol : symbols) {
    if (symbol.is_cuda) continue;
    frame.function = std::move(symbol.function);
    frame.file = std::move(symbol.file);
    frame.line = symbol.line;
    address->second.emplace_back(frame);
  }
  return found;
}

}  // namespace memtally
