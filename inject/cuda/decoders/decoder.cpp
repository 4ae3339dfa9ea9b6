#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {

std::vector<Decoder> all_decoders(bool follows_uses) {
  std::vector<Decoder> all;
  for (const auto rows :
       {pointer_decoders(), array_decoders(), pool_decoders(), handle_decoders(), context_decoders()})
    all.insert(all.end(), rows.begin(), rows.end());
  for (Decoder& decoder : all) decoder.moves_memory = true;
  // These take memory only now and then, and their decoders say when.
  for (const auto rows : {module_decoders(), launch_decoders(), graph_decoders(), other_decoders()})
    all.insert(all.end(), rows.begin(), rows.end());
  if (!follows_uses) return all;
  for (const Decoder& row : use_decoders()) {
    const auto known = std::ranges::find(all, row.name, &Decoder::name);
    (known != all.end() ? *known : all.emplace_back(row)).note_uses = row.note_uses;
  }
  return all;
}

void Decoder::enter(Recorder& recorder, const CapturedCall& captured) {
  const Call call(recorder, name, name_id, captured);
  // Counting the call and reading the clock can neither fail nor block, so they are spared the cost of the
  // guard.
  if (moves_memory) call.footprint().memory_call_began();
  if (at_entry != nullptr && (skips_entry == nullptr || !skips_entry(call)))
    recorder.emitter.guarded([&] { at_entry(call); });
  if (moves_memory) call.start_clock();
}

void Decoder::leave(Recorder& recorder, const CapturedCall& captured) {
  Call call(recorder, name, name_id, captured);
  recorder.emitter.guarded([&] {
    if (moves_memory) call.stop_clock();
    if (at_exit != nullptr) at_exit(call);
    if (note_uses != nullptr && call.succeeded()) note_uses(call);
    if (moves_memory) call.footprint().memory_call_ended();
  });
}

}  // namespace memtally
