// A call of the driver can have several forms, each with a symbol of its own: cuMemcpyHtoD, cuMemcpyHtoD_v2
// and cuMemcpyHtoD_v2_ptds. cuGetProcAddress takes the plain name, and chooses by a version of CUDA and a
// flag.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace memtally {

/// The forms of the calls that memtally follows are known up to this version of CUDA.
inline constexpr int newest_known_cuda = 13020;

/// Returns the symbol of the form that cuGetProcAddress chooses. `is_exported` says which symbols the driver
/// has.
std::string form_of(std::string_view name, int version, bool wants_per_thread_stream,
                    const std::function<bool(const std::string&)>& is_exported);

}  // namespace memtally
