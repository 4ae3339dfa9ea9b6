#include "tools/analysis/footprint.hpp"

#include <algorithm>

#include "tools/analysis/function_name.hpp"
#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

/// Returns a readable name for the kernel or driver call that took local memory or the device heap.
std::string cause_named(const std::string& name) {
  if (name.empty()) return "the stack, taken again after a refusal";
  if (name == "cuCtxSetLimit") return stack_limit_call;
  return name.starts_with("cuGraph") ? "a graph" : readable_function_name(name);
}

std::string part_name(const PartRecord& part) {
  const auto unless_named = [&](const char* name) { return part.name.empty() ? name : part.name; };
  switch (part.kind) {
    case PartKind::allocated:
      return owner_of(part.name);
    case PartKind::rounding:
      return unless_named("page rounding");
    case PartKind::pool_idle:
      return "pool " + std::to_string(part.detail);
    case PartKind::graph:
      return unless_named(graph_pool);
    case PartKind::context:
      return unless_named(context_itself);
    case PartKind::code:
      return unless_named("unknown code");
    case PartKind::local_memory:
    case PartKind::device_heap:
      return cause_named(part.name);
    case PartKind::memtally:
      return "CUPTI";
    case PartKind::imported:
      return "memory imported from another process";
    case PartKind::before_attach:
      return "before attach";
    case PartKind::unexplained:
      break;
  }
  return "unexplained";
}

void add(PartList& parts, PartSummary part) {
  // Each context is listed, even if one line made several.
  const auto same = std::ranges::find_if(parts, [&](const PartSummary& other) {
    return other.kind == part.kind && other.name == part.name && other.stack == part.stack &&
           other.per_thread == part.per_thread && (part.kind != PartKind::context || part.stack.empty());
  });
  if (same == parts.end()) return parts.push_back(std::move(part));
  __builtin_add_overflow(same->bytes, part.bytes, &same->bytes);
  same->estimated |= part.estimated;
}

}  // namespace

PartList parts_at(StackReader& stacks, std::int64_t process_key, const DeviceRecord& device,
                  std::int64_t snapshot) {
  const bool is_exact = device.source == SampleSource::process;
  const bool is_attached = stacks.recording().has_feature(process_key, Feature::attached);
  PartList parts;
  for (const PartRecord& part : stacks.recording().footprint_parts(process_key, device.gpu_key, snapshot)) {
    // What looks idle in a pool may hold blocks from before the attach.
    if (is_attached &&
        (part.kind == PartKind::pool_idle || (part.kind == PartKind::graph && part.name.empty()))) {
      add(parts, {.kind = PartKind::before_attach,
                  .name = "before attach, or idle, in " + part_name(part),
                  .bytes = part.bytes,
                  .estimated = !is_exact});
      continue;
    }
    // Code and graphs are kept by the site that made them, and listed by their name alone.
    const bool lists_site = part.kind != PartKind::code && part.kind != PartKind::graph;
    add(parts, {.kind = part.kind,
                .name = part_name(part),
                .bytes = part.bytes,
                .estimated = part.estimated || (!is_exact && part.kind != PartKind::allocated),
                .stack = stacks.read(lists_site ? part.stack : 0),
                .per_thread = part.kind == PartKind::local_memory ? part.detail : 0,
                .eager = part.kind == PartKind::code && part.detail != 0});
  }
  // Where the process's own footprint was measured, the unexplained part is listed even if it is 0.
  if (!parts.empty() && device.source.value_or(SampleSource::device) != SampleSource::device) {
    add(parts, {.name = part_name({}), .estimated = !is_exact});
  }
  std::ranges::stable_sort(parts, std::greater(), &PartSummary::bytes);
  return parts;
}

std::uint64_t sum_of(const PartList& parts, const std::function<bool(const PartSummary&)>& is_wanted) {
  std::uint64_t sum = 0;
  for (const PartSummary& part : parts) {
    if (!is_wanted || is_wanted(part)) sum += static_cast<std::uint64_t>(part.bytes);
  }
  return sum;
}

}  // namespace memtally
