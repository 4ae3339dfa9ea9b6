#include "tools/simulate/chunks.hpp"

#include <algorithm>

namespace memtally {

Chunks::Chunks(std::size_t list_count) {
  idle_.reserve(list_count);
  unmapped_.reserve(list_count);
  for (std::size_t i = 0; i < list_count; ++i) {
    idle_.emplace_back(&memory_);
    unmapped_.emplace_back(&memory_);
  }
}

Chunks::Id Chunks::add(const Chunk& chunk) {
  if (spare_ids_.empty()) {
    chunks_.push_back(chunk);
    places_.emplace_back();
    return static_cast<Id>(chunks_.size() - 1);
  }
  const Id id = spare_ids_.back();
  spare_ids_.pop_back();
  chunks_[id] = chunk;
  return id;
}

Chunks::Id Chunks::add_segment(std::uint32_t list, std::uint64_t address, std::uint64_t bytes) {
  return add({.address = address, .bytes = bytes, .list = list, .state = State::used});
}

void Chunks::remove_segment(Id id) {
  claim(id);
  chunks_[id].state = State::gone;
  spare_ids_.push_back(id);
}

void Chunks::claim(Id id) {
  Chunk& chunk = chunks_[id];
  if (chunk.state == State::idle) idle_[chunk.list].erase(places_[id]);
  if (chunk.state == State::unmapped) unmapped_[chunk.list].erase(places_[id]);
  chunk.state = State::used;
}

Chunks::Id Chunks::split(Id id, std::uint64_t bytes) {
  Chunk rest = chunks_[id];
  rest.address += bytes;
  rest.bytes -= bytes;
  rest.previous = id;
  const Id rest_id = add(rest);
  if (rest.next != none) chunks_[rest.next].previous = rest_id;
  chunks_[id].bytes = bytes;
  chunks_[id].next = rest_id;
  return rest_id;
}

void Chunks::absorb_neighbour(Id id, Id neighbour) {
  Chunk& chunk = chunks_[id];
  const Chunk& other = chunks_[neighbour];
  if (neighbour == chunk.previous) {
    chunk.address = other.address;
    chunk.previous = other.previous;
    if (chunk.previous != none) chunks_[chunk.previous].next = id;
  } else {
    chunk.next = other.next;
    if (chunk.next != none) chunks_[chunk.next].previous = id;
  }
  chunk.bytes += other.bytes;
  remove_segment(neighbour);
}

void Chunks::settle(Id id, State state) {
  Chunk& chunk = chunks_[id];
  for (const Id neighbour : {chunk.previous, chunk.next}) {
    if (chunks_[neighbour].state == state) absorb_neighbour(id, neighbour);
  }
  chunk.state = state;
  places_[id] = state == State::idle ? idle_[chunk.list].insert({chunk.bytes, chunk.address, id}).first
                                     : unmapped_[chunk.list].insert({0, chunk.address, id}).first;
}

}  // namespace memtally
