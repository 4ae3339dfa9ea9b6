// The table that maps driver calls to the functions that decode them.
#pragma once

#include <span>
#include <vector>

#include "inject/cuda/call.hpp"

namespace memtally {

/// A row of the table.
struct Decoder {
  using Hook = void (*)(const Call&);
  /// Rows give this as their `is_newer`, where a bare `true` would say nothing.
  static constexpr bool newer = true;

  std::string_view name;  ///< The function's exported symbol.
  Hook at_entry = nullptr;
  Hook at_exit = nullptr;
  /// The call came after CUDA 12.0, so a driver or a CUPTI may not know it.
  bool is_newer = false;
  /// Whether the call always allocates or frees. all_decoders() sets this for each of the lists below, not
  /// row by row.
  bool moves_memory = false;
  /// Under --uses, this follows `at_exit` if the call succeeded.
  Hook note_uses = nullptr;
  /// If this is set and returns true, `at_entry` has nothing to do. It runs unguarded, and so must neither
  /// throw nor block.
  bool (*skips_entry)(const Call&) = nullptr;
  TextId name_id = 0;  ///< This is 0 until the name has been interned.

  // Whatever intercepts the driver's function, such as CUPTI's callback, calls these before and after it.
  void enter(Recorder& recorder, const CapturedCall& captured);
  void leave(Recorder& recorder, const CapturedCall& captured);
};

std::vector<Decoder> all_decoders(bool follows_uses = false);

// The rows of each file in this folder.
std::span<const Decoder> pointer_decoders();
std::span<const Decoder> array_decoders();
std::span<const Decoder> pool_decoders();
std::span<const Decoder> handle_decoders();
std::span<const Decoder> context_decoders();
std::span<const Decoder> module_decoders();
std::span<const Decoder> launch_decoders();
std::span<const Decoder> graph_decoders();
std::span<const Decoder> other_decoders();
/// These have only a name and `note_uses`.
std::span<const Decoder> use_decoders();

/// The exit of most freeing calls.
inline void end_free(const Call& call) { call.end_free(call.succeeded()); }

/// The entry of a call whose effect on the footprint is measured.
inline void begin_measuring(const Call& call) { call.footprint().begin(call.scope(), 0); }

/// The exit of a call that imports memory or ends an import. Imported memory is charged to its owner, but to
/// the importer once the owner has freed it.
template <Decoder::Hook decode>
void end_import(const Call& call) {
  decode(call);
  call.footprint().end(PartKind::imported, "");
  call.record_if_refused("import", call.scope().device);
}

}  // namespace memtally
