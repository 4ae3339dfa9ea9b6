// Tells the frames of libraries from those of the user's own code. Reports lead with the user's frame, and so
// does the view leading_frames, whose conditions are generated from these same lists.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

namespace memtally {

/// The text must not hold a quote or one of GLOB's wildcards.
struct PathPattern {
  enum Place : unsigned char { at_start, anywhere, at_start_of_file_name };
  Place place;
  std::string_view text;
};

/// Python files of installed packages and the standard library, and those that torch.compile generates.
inline constexpr auto library_scripts = std::to_array<PathPattern>({
    {PathPattern::anywhere, "-packages/"},
    {PathPattern::anywhere, "/lib/python3"},
    {PathPattern::anywhere, "/lib64/python3"},
    {PathPattern::anywhere, "/torchinductor_"},
    {PathPattern::at_start, "<frozen "},
    {PathPattern::at_start, "<eval_with_key"},
});

/// Native modules of the system, of CUDA, of Python and of its packages.
inline constexpr auto library_modules = std::to_array<PathPattern>({
    {PathPattern::at_start, "/lib"},
    {PathPattern::at_start, "/usr/lib"},
    {PathPattern::at_start, "/usr/local/cuda"},
    {PathPattern::anywhere, "-packages/"},
    {PathPattern::anywhere, "/lib-dynload/"},
    {PathPattern::at_start_of_file_name, "python"},
    {PathPattern::at_start_of_file_name, "libpython"},
    {PathPattern::at_start_of_file_name, "libstdc++"},
    {PathPattern::at_start_of_file_name, "libgomp"},
    {PathPattern::at_start_of_file_name, "libcublas"},
    {PathPattern::at_start_of_file_name, "libcudnn"},
    {PathPattern::at_start_of_file_name, "libcufft"},
    {PathPattern::at_start_of_file_name, "libcurand"},
    {PathPattern::at_start_of_file_name, "libcusolver"},
    {PathPattern::at_start_of_file_name, "libcusparse"},
    {PathPattern::at_start_of_file_name, "libnccl"},
    {PathPattern::at_start_of_file_name, "libffi"},
    {PathPattern::at_start_of_file_name, "libtorch"},
    {PathPattern::at_start_of_file_name, "libc10"},
    {PathPattern::at_start_of_file_name, "libkokkos"},
    {PathPattern::at_start_of_file_name, "libmemtally"},
    {PathPattern::anywhere, "label]"},  // This stands for label_module, whose first letter is a wildcard.
});

/// Headers whose inline functions and templates are compiled into the user's module.
inline constexpr auto library_headers = std::to_array<PathPattern>({
    {PathPattern::at_start, "/usr/include"},
    {PathPattern::at_start_of_file_name, "Kokkos_"},
    {PathPattern::at_start, "/usr/local/cuda"},
});

/// These tell such functions by name, where the headers lie elsewhere or the module has no debug information.
inline constexpr auto library_namespaces = std::to_array<PathPattern>({
    {PathPattern::at_start, "std::"},
    {PathPattern::at_start, "thrust::"},
    {PathPattern::at_start, "cub::"},
    {PathPattern::at_start, "Kokkos::"},
    {PathPattern::at_start, "__gnu_cxx::"},
});

bool matches_any(std::span<const PathPattern> patterns, std::string_view path);

/// Returns an SQL condition that does what matches_any() does, for a column that is never NULL.
std::string sql_matches_any(std::span<const PathPattern> patterns, const std::string& column);

}  // namespace memtally
