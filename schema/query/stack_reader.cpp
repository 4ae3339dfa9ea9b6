#include "schema/query/stack_reader.hpp"

#include "sql/reader.hpp"

namespace memtally {

Stack StackReader::read(StackId stack) {
  constexpr std::size_t most_frames = 2048;
  Stack frames;
  while (stack != 0 && frames.size() < most_frames) {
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
  Frame frame;
  std::int64_t module = 0;
  if (!is_new || !database_.query(sql::select_node, {{"id", id}})
                      .next({{"parent", found.parent},
                             {"module", module},
                             {"offset", frame.offset},
                             {"path", frame.module},
                             {"resolved", frame.module_was_read}}))
    return found;

  const auto [address, is_unread] = addresses_.try_emplace({module, frame.offset});
  found.frames = &address->second;
  if (!is_unread) return found;
  Rows symbols = database_.query(sql::select_symbols, {{"module", module}, {"offset", frame.offset}});
  // The number of a source line means nothing outside its process.
  if (frame.is_python()) frame.offset = 0;
  bool named = false;
  for (bool is_cuda = false; symbols.next(
           {{"function", frame.function}, {"file", frame.file}, {"line", frame.line}, {"isCuda", is_cuda}});
       named = true) {
    if (!is_cuda) address->second.emplace_back(frame);
  }
  if (!named) address->second.emplace_back(frame);
  return found;
}

}  // namespace memtally
