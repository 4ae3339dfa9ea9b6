// How the command asks the library about CUDA.
#pragma once

#include <cstddef>

namespace memtally {

enum class Health { fine, note, problem };

/// The library calls this for each thing that it has checked. `fix` may be empty.
using ReportFinding = void (*)(const char* subject, Health health, const char* text, const char* fix);

inline constexpr std::size_t self_test_bytes = 32;

}  // namespace memtally

/// Checks the driver, the GPUs, CUPTI and NVML. Returns true if it then took and freed self_test_bytes on a
/// GPU.
extern "C" bool memtally_self_test(memtally::ReportFinding report);
/// Returns true if there is a driver, and no CUPTI for it can be found. It does not start CUDA.
extern "C" bool memtally_lacks_cupti();
