find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

function(memtally_require variable what)
  if(NOT ${variable})
    message(FATAL_ERROR "${what} not found. On Debian or Ubuntu, tools/setup.sh installs what is missing.")
  endif()
endfunction()

# Only CUDA's headers are needed: the libraries are loaded at run time.
find_program(MEMTALLY_NVCC nvcc)
get_filename_component(nvcc_folder "${MEMTALLY_NVCC}" DIRECTORY)
set(cuda_roots ${CUDAToolkit_ROOT} "${PROJECT_SOURCE_DIR}/.deps/cuda" $ENV{CUDA_HOME} $ENV{CUDA_PATH}
               "${nvcc_folder}/.." /usr/local/cuda $ENV{CONDA_PREFIX})
set(cuda_suffixes include extras/CUPTI/include "targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include")
find_path(CUPTI_INCLUDE_DIR cupti.h HINTS ${cuda_roots} PATH_SUFFIXES ${cuda_suffixes})
memtally_require(CUPTI_INCLUDE_DIR "CUPTI's headers (name a toolkit with -DCUDAToolkit_ROOT)")
find_path(CUDA_INCLUDE_DIR cuda.h HINTS "${CUPTI_INCLUDE_DIR}" ${cuda_roots} PATH_SUFFIXES ${cuda_suffixes})
memtally_require(CUDA_INCLUDE_DIR "CUDA's headers (name a toolkit with -DCUDAToolkit_ROOT)")
add_library(memtally::cuda_headers INTERFACE IMPORTED)
target_include_directories(memtally::cuda_headers INTERFACE "${CUDA_INCLUDE_DIR}" "${CUPTI_INCLUDE_DIR}")

# SQLite is linked statically, so that a host's own copy and ours never meet.
find_path(SQLITE_INCLUDE_DIR sqlite3.h)
find_library(SQLITE_ARCHIVE libsqlite3.a)
memtally_require(SQLITE_ARCHIVE "SQLite's static library")
add_library(memtally::sqlite INTERFACE IMPORTED)
target_include_directories(memtally::sqlite INTERFACE "${SQLITE_INCLUDE_DIR}")
target_link_libraries(memtally::sqlite INTERFACE "${SQLITE_ARCHIVE}" Threads::Threads ${CMAKE_DL_LIBS} m)

# fmt and spdlog are used as headers for the same reason.
find_path(FMT_INCLUDE_DIR fmt/format.h)
find_path(SPDLOG_INCLUDE_DIR spdlog/spdlog.h)
memtally_require(FMT_INCLUDE_DIR "fmt")
memtally_require(SPDLOG_INCLUDE_DIR "spdlog")
add_library(memtally::fmt INTERFACE IMPORTED)
target_include_directories(memtally::fmt INTERFACE "${FMT_INCLUDE_DIR}" "${SPDLOG_INCLUDE_DIR}")
target_compile_definitions(memtally::fmt INTERFACE FMT_HEADER_ONLY SPDLOG_FMT_EXTERNAL SPDLOG_NO_TLS)

find_library(DW_LIBRARY dw)
find_library(UNWIND_LIBRARY libunwind.so.8)
memtally_require(DW_LIBRARY "libdw")
memtally_require(UNWIND_LIBRARY "libunwind")
