#include "schema/ledger/spelling.hpp"

#include <algorithm>
#include <array>

namespace memtally {
namespace {

constexpr std::array<std::string_view, 13> layer_names{
    "allocated", "pinned", "managed", "static",  "imported", "footprint",    "in_use",
    "idle",      "graphs", "modules", "streams", "events",   "earlier_frees"};
constexpr std::array<std::string_view, 12> kind_names{
    "allocated",    "rounding",    "pool_idle", "graph",       "context",  "code",
    "local_memory", "device_heap", "memtally",  "unexplained", "imported", "before_attach"};
constexpr std::array<std::string_view, 3> source_names{"process", "matched", "device"};
constexpr std::array<std::string_view, 7> purpose_names{"allocation", "launch",  "module", "graph",
                                                        "limit",      "context", "block"};

std::string_view name_in(const auto& names, auto value) {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names[index] : "unknown";
}

template <class T>
std::optional<T> value_in(const auto& names, std::string_view name) {
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<T>(found - names.begin());
}

}  // namespace

std::string_view name_of(Layer layer) { return name_in(layer_names, layer); }
std::string_view name_of(PartKind kind) { return name_in(kind_names, kind); }
std::string_view name_of(SampleSource source) { return name_in(source_names, source); }
std::string_view name_of(Purpose purpose) { return name_in(purpose_names, purpose); }

std::optional<Layer> layer_named(std::string_view name) { return value_in<Layer>(layer_names, name); }

PartKind part_kind_named(std::string_view name) {
  return value_in<PartKind>(kind_names, name).value_or(PartKind::unexplained);
}

SampleSource source_named(std::string_view name) {
  return value_in<SampleSource>(source_names, name).value_or(SampleSource::device);
}

Purpose purpose_named(std::string_view name) {
  return value_in<Purpose>(purpose_names, name).value_or(Purpose::allocation);
}

}  // namespace memtally
