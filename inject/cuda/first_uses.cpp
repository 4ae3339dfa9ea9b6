#include "inject/cuda/first_uses.hpp"

#include <utility>

namespace memtally {

void FirstUses::note(Key key, Use use, TextId name) {
  const std::scoped_lock lock(mutex_);
  owners_[owner_of(key.first)].keys.insert(key);
  uses_.set(key, std::uint64_t{name} << 32U | static_cast<std::uint64_t>(use));
}

void FirstUses::owner_created(Handle owner, std::uint32_t context, StackId site) {
  const std::scoped_lock lock(mutex_);
  forget(owner, std::exchange(owners_[owner], {.context = context, .site = site, .handles = {owner}}));
  owner_of_[owner] = owner;
}

void FirstUses::handle_derived(Handle handle, Handle source) {
  const std::scoped_lock lock(mutex_);
  const Handle owner = owner_of(source);
  if (owner == no_owner || owner_of(handle) == owner) return;
  owner_of_[handle] = owner;
  owners_[owner].handles.push_back(handle);
}

StackId FirstUses::site_of(Handle handle) {
  const std::scoped_lock lock(mutex_);
  return owners_[owner_of(handle)].site;
}

void FirstUses::owner_ending(Handle owner) {
  const std::scoped_lock lock(mutex_);
  if (const auto gone = owners_.extract(owner)) forget(owner, gone.mapped());
}

void FirstUses::context_ending(std::uint32_t context) {
  forget_uses();
  const std::scoped_lock lock(mutex_);
  std::erase_if(owners_, [&](const auto& entry) {
    const bool ends = context != 0 && entry.second.context == context;
    if (ends) forget(entry.first, entry.second);
    return ends;
  });
}

void FirstUses::forget_uses() {
  const std::scoped_lock lock(mutex_);
  for (auto& [handle, owner] : owners_) {
    for (const Key& key : std::exchange(owner.keys, {})) uses_.erase(key);
  }
}

std::size_t FirstUses::size() {
  const std::scoped_lock lock(mutex_);
  return owner_of_.size() + uses_.size();
}

FirstUses::Handle FirstUses::owner_of(Handle handle) const {
  const auto found = owner_of_.find(handle);
  return found != owner_of_.end() ? found->second : no_owner;
}

void FirstUses::forget(Handle handle, const Owner& owner) {
  for (const Key& key : owner.keys) uses_.erase(key);
  for (const Handle derived : owner.handles) {
    if (owner_of(derived) == handle) owner_of_.erase(derived);
  }
}

}  // namespace memtally
