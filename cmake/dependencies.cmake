function(memtally_require variable what)
  if(NOT ${variable})
    message(FATAL_ERROR "${what} not found. On Debian or Ubuntu, tools/setup.sh installs what is missing. "
                        "docs/install.md lists what a build needs, and the packages that need none.")
  endif()
endfunction()

# Makes the target memtally::NAME for a library that is all headers, and sets NAME_INCLUDE_DIR.
function(memtally_find_headers name header)
  string(TOUPPER "${name}_INCLUDE_DIR" folder)
  find_path(${folder} ${header})
  memtally_require(${folder} "${name}")
  add_library(memtally::${name} INTERFACE IMPORTED)
  target_include_directories(memtally::${name} INTERFACE "${${folder}}")
  set_property(GLOBAL APPEND PROPERTY memtally_borrowed "${${folder}}/${header}")
endfunction()

find_package(Threads REQUIRED)

include("${CMAKE_CURRENT_LIST_DIR}/find_cuda_headers.cmake")
add_library(memtally::cuda_headers INTERFACE IMPORTED)
target_include_directories(memtally::cuda_headers INTERFACE "${CUDA_INCLUDE_DIR}" "${CUPTI_INCLUDE_DIR}")

# SQLite is linked statically, so that a host's own copy and ours never meet.
memtally_find_headers(sqlite sqlite3.h)
find_library(SQLITE_ARCHIVE libsqlite3.a)
memtally_require(SQLITE_ARCHIVE "SQLite's static library")
target_link_libraries(memtally::sqlite INTERFACE "${SQLITE_ARCHIVE}" Threads::Threads ${CMAKE_DL_LIBS} m)

# fmt and spdlog are used as headers for the same reason.
memtally_find_headers(fmt fmt/format.h)
target_compile_definitions(memtally::fmt INTERFACE FMT_HEADER_ONLY)
memtally_find_headers(spdlog spdlog/spdlog.h)
target_compile_definitions(memtally::spdlog INTERFACE SPDLOG_FMT_EXTERNAL SPDLOG_NO_TLS)
target_link_libraries(memtally::spdlog INTERFACE memtally::fmt)

find_library(UNWIND_LIBRARY libunwind.so.8)
memtally_require(UNWIND_LIBRARY "libunwind")
find_program(PATCHELF patchelf)
memtally_require(PATCHELF "patchelf")

if(MEMTALLY_LIBRARY_ONLY)
  return()
endif()

memtally_find_headers(cli11 CLI/CLI.hpp)
memtally_find_headers(json nlohmann/json.hpp)
memtally_find_headers(protozero protozero/pbf_writer.hpp)
# Debian's cpp-httplib is a shared library that brings OpenSSL along, so its plain header is preferred.
find_path(HTTPLIB_INCLUDE_DIR httplib.h HINTS "${PROJECT_SOURCE_DIR}/.deps/httplib/include")
memtally_find_headers(httplib httplib.h)
file(STRINGS "${HTTPLIB_INCLUDE_DIR}/httplib.h" httplib_definitions REGEX "^inline .*Server::listen_after_bind")
if(NOT httplib_definitions)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
  target_link_libraries(memtally::httplib INTERFACE PkgConfig::HTTPLIB)
endif()
find_package(ZLIB)
memtally_require(ZLIB_FOUND "zlib")

find_path(DW_INCLUDE_DIR elfutils/libdwfl.h)
find_library(DW_LIBRARY dw)
memtally_require(DW_INCLUDE_DIR "The header of libdw")
memtally_require(DW_LIBRARY "libdw")
add_library(memtally::dw INTERFACE IMPORTED)
target_include_directories(memtally::dw INTERFACE "${DW_INCLUDE_DIR}")
target_link_libraries(memtally::dw INTERFACE "${DW_LIBRARY}")

find_program(NPM npm)
memtally_require(NPM "npm, which fetches the libraries of the HTML page,")
