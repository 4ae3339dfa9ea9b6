find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

function(memtally_require variable what)
  if(NOT ${variable})
    message(FATAL_ERROR "${what} not found. On Debian or Ubuntu, tools/setup.sh installs what is missing.")
  endif()
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/find_cuda_headers.cmake")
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

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
memtally_require(PROTOZERO_INCLUDE_DIR "protozero")
add_library(memtally::protozero INTERFACE IMPORTED)
target_include_directories(memtally::protozero INTERFACE "${PROTOZERO_INCLUDE_DIR}")

find_program(NPM npm)
memtally_require(NPM "npm, which fetches the libraries of the HTML page,")

find_library(DW_LIBRARY dw)
find_library(UNWIND_LIBRARY libunwind.so.8)
memtally_require(DW_LIBRARY "libdw")
memtally_require(UNWIND_LIBRARY "libunwind")
