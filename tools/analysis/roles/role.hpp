// What a framework's blocks are for. docs/roles.md has the rules.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace memtally {

/// Padding is what an allocator adds to a request. JSON counts it as workspace, and the key-value cache as
/// activations.
enum class Role : std::uint8_t {
  weights,
  gradients,
  optimizer,
  activations,
  key_value_cache,
  inputs,
  workspace,
  padding,
  temporary,
  other
};

inline constexpr auto role_names =
    std::to_array<std::string_view>({"weights", "gradients", "optimizer", "activations", "key-value cache",
                                     "inputs", "workspace", "padding", "temporary", "other"});

/// Returns whether a role's blocks have the sizes of a model's weights, and so do not depend on the batch.
inline bool is_model_state(Role role) {
  return role == Role::weights || role == Role::gradients || role == Role::optimizer;
}

struct BytesByRole : std::array<std::uint64_t, role_names.size()> {
  using array::operator[];
  std::uint64_t& operator[](Role role) { return (*this)[static_cast<std::size_t>(role)]; }
  std::uint64_t operator[](Role role) const { return (*this)[static_cast<std::size_t>(role)]; }
  [[nodiscard]] std::uint64_t total() const { return std::accumulate(begin(), end(), std::uint64_t{0}); }
};

/// What an nn.Module holds at the peak.
struct ModuleShare {
  std::string name;         ///< This is its path in its model, or the class of the model itself.
  std::uint64_t bytes = 0;  ///< This includes its submodules, as `roles` does.
  BytesByRole roles{};
  std::size_t parent = SIZE_MAX;  ///< This is an index into the same list. A model has none.
};

struct RolesAtPeak {
  BytesByRole bytes{};                 ///< These add up to the in-use peak.
  std::vector<ModuleShare> modules{};  ///< The largest comes first, and a module comes before its submodules.
};

}  // namespace memtally
