#include "tests/unit/model_driver.hpp"

#include <algorithm>
#include <array>

using namespace memtally;

namespace {

std::pair<Layer, DeviceId> account_of(const event::Allocation& made) {
  if (made.kind == MemoryKind::pinned) return {Layer::pinned, no_device};
  return {Layer::allocated, made.device};
}

}  // namespace

void ModelDriver::step(unsigned what, unsigned thread, unsigned pick, unsigned size) {
  thread %= 4;
  time_ += 1 + size * size * 97;
  if (const auto call = freeing_.extract(thread)) {
    send(event::FreeEnded{.time = time_, .thread = thread, .succeeded = call.mapped().succeeds ? 1U : 0U});
    if (call.mapped().succeeds) blocks_[call.mapped().block].references = 0;
  } else if (what % 16 < 5) {
    allocate(pick, size, Space::pointer);
  } else if (what % 16 < 9) {
    begin_free(thread, pick, size % 4 != 0);
  } else if (what % 16 == 9) {
    allocate(pick, size, Space::handle);
  } else if (what % 16 < 15) {
    use_handle(size, thread, pick);
  } else {
    end_context(pick % 2 + 1);
  }
  if (what / 16 % 4 == 0) measure(pick, size);
  recount();
}

// The model does not know what these come to. They must leave its books alone, and survive a restart.
void ModelDriver::measure(unsigned pick, unsigned size) {
  const auto device = static_cast<DeviceId>(pick % 2);
  if (pick / 2 % 16 == 0)
    return send(event::ProbeSource{.device = device, .source = static_cast<SampleSource>(size % 3)});
  if (pick / 2 % 16 == 1) return send(event::Failure{.time = time_, .device = device});
  if (pick / 2 % 16 < 5)
    return send(event::Pool{.time = time_, .reserved_bytes = size, .id = pick % 3, .device = device});
  const std::array kinds{PartKind::unexplained, PartKind::context, PartKind::code, PartKind::local_memory};
  send(event::FootprintSample{
      .time = time_,
      .bytes = size % 5 == 0 ? event::FootprintSample::disturbed : std::uint64_t{size} << 16U,
      .as_of = events.size() - std::min<std::size_t>(events.size(), size % 3),
      .charge = {.max_bytes = pick % 3 == 0 ? 1000 : event::OverheadCharge::unlimited,
                 .name = pick % 5,
                 .context = size % 2 + 1,
                 .device = device,
                 .kind = kinds.at(pick / 32 % kinds.size())}});
}

std::optional<std::size_t> ModelDriver::choose(unsigned pick, Space space) const {
  std::vector<std::size_t> candidates;
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    if (blocks_[i].live() && !blocks_[i].gone_in_driver && blocks_[i].made.space == space)
      candidates.push_back(i);
  }
  return candidates.empty() ? std::nullopt : std::optional(candidates[pick % candidates.size()]);
}

void ModelDriver::allocate(unsigned pick, unsigned size, Space space) {
  event::Allocation made{.time = time_,
                         .key = 0x1000,
                         .bytes = size % 64 + 1,
                         .stack = pick % 5,
                         .context = pick / 5 % 2 + 1,
                         .pool = space == Space::pointer ? pick % 3 : 0,
                         .device = static_cast<DeviceId>(pick / 10 % 2),
                         .kind = pick / 20 % 4 == 0 ? MemoryKind::pinned : MemoryKind::device,
                         .space = space};
  made.flags = space == Space::pointer ? event::Allocation::ends_with_context : 0;
  const auto in_the_way = [&](const Block& block) {
    const event::Allocation& other = block.made;
    if (!block.live() || other.space != space) return false;
    return space == Space::handle ? other.key == made.key
                                  : other.key < made.key + made.bytes && made.key < other.key + other.bytes;
  };
  // The lowest place that is free in the driver, even if the call that freed it has yet to return.
  while (std::ranges::any_of(blocks_,
                             [&](const Block& block) { return in_the_way(block) && !block.gone_in_driver; }))
    ++made.key;
  for (Block& block : blocks_) {
    if (in_the_way(block)) block.references = 0;
  }
  blocks_.push_back({made});
  books[account_of(made)].total += {made.bytes, 1};
  send(made);
}

void ModelDriver::begin_free(unsigned thread, unsigned pick, bool succeeds) {
  const auto index = choose(pick, Space::pointer);
  if (!index) return;
  blocks_[*index].gone_in_driver = succeeds;
  freeing_[thread] = {*index, succeeds};
  send(event::FreeBegun{.time = time_, .key = blocks_[*index].made.key, .thread = thread});
}

void ModelDriver::use_handle(unsigned what, unsigned thread, unsigned pick) {
  const auto index = choose(pick, Space::handle);
  if (!index) return;
  Block& block = blocks_[*index];
  const auto free = [&](Space space, std::uint64_t key, std::uint64_t length) {
    send(event::FreeBegun{.time = time_, .key = key, .length = length, .thread = thread, .space = space});
    send(event::FreeEnded{.time = time_, .thread = thread, .succeeded = 1});
  };
  if (what % 4 == 0 && block.references > 0) {
    block.mappings.push_back(next_mapping_ += 0x100);
    send(event::Mapping{
        .time = time_, .handle = block.made.key, .address = next_mapping_, .bytes = block.made.bytes});
  } else if (what % 4 == 1 && !block.mappings.empty()) {
    ++block.references;
    send(event::Retain{.handle = block.made.key, .address = block.mappings.front() + block.made.bytes - 1});
  } else if (what % 4 == 2 && !block.mappings.empty()) {
    free(Space::mapping, block.mappings.back(), block.made.bytes);
    block.mappings.pop_back();
  } else if (block.references > 0) {
    free(Space::handle, block.made.key, 1);
    --block.references;
  }
}

void ModelDriver::end_context(unsigned context) {
  for (Block& block : blocks_) {
    if (block.made.space == Space::pointer && block.made.context == context) block.references = 0;
  }
  send(event::ContextEnded{.time = time_, .context = context});
}

void ModelDriver::recount() {
  for (auto& [key, account] : books) {
    Shares shares;
    account.live = {};
    for (const Block& block : blocks_) {
      if (!block.live() || account_of(block.made) != key) continue;
      account.live += {block.made.bytes, 1};
      shares[block.made.stack] += {block.made.bytes, 1};
    }
    if (account.live.bytes <= account.peak) continue;
    account.peak = account.live.bytes;
    account.peak_time = time_;
    account.at_peak = shares;
  }
}
