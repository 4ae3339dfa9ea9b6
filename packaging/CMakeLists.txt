# What is installed beside the command and the library, and the archive and the .deb that hold it all.
option(MEMTALLY_PACKAGES "Refuse to build without the licence of each library; packaging/build.sh sets this" OFF)
set(share "${install_root}share")

# The command writes these itself, from what --help says.
function(install_answer file folder)
  add_custom_command(OUTPUT ${file} COMMAND memtally_command ${ARGN} > ${file} DEPENDS memtally_command)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${file}" DESTINATION "${share}/${folder}")
endfunction()
install_answer(memtally.1 man/man1 man)
install_answer(memtally bash-completion/completions completion bash)
install_answer(_memtally zsh/site-functions completion zsh)

get_property(borrowed GLOBAL PROPERTY memtally_borrowed)
foreach(runtime libstdc++.a libgcc.a)
  memtally_ask(archive "${CMAKE_CXX_COMPILER}" -print-file-name=${runtime})
  list(APPEND borrowed "${archive}")
endforeach()
add_custom_command(OUTPUT NOTICES DEPENDS notices.cmake memtally_tools
  COMMAND "${CMAKE_COMMAND}" -DOUTPUT=NOTICES "-DBORROWED=${borrowed}" "-DPAGE_LICENCES=${page_licences}"
          -DIF_UNKNOWN=$<IF:$<BOOL:${MEMTALLY_PACKAGES}>,FATAL_ERROR,WARNING> -P "${CMAKE_CURRENT_SOURCE_DIR}/notices.cmake"
  VERBATIM)
add_custom_target(documents ALL DEPENDS memtally.1 "${CMAKE_CURRENT_BINARY_DIR}/memtally" _memtally NOTICES)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/NOTICES" ../README.md DESTINATION "${share}/doc/memtally")
install(DIRECTORY ../docs DESTINATION "${share}/doc/memtally")
install(DIRECTORY ../examples DESTINATION "${share}/doc/memtally" FILES_MATCHING REGEX "\\.(cpp|hpp|py|db|yml)$"
        PATTERN __pycache__ EXCLUDE)
# The manual links to these.
foreach(file schema/store/sql/tables.sql tests/gpu/train_transformers.py tests/programs/footprint.cpp)
  get_filename_component(folder ${file} DIRECTORY)
  install(FILES ../${file} DESTINATION "${share}/doc/memtally/${folder}")
endforeach()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME "memtally-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The memtally developers")
set(CPACK_PACKAGE_DESCRIPTION "Shows where a CUDA program's GPU memory went, without changing or rebuilding
the program. To record, it needs the NVIDIA driver and some CUPTI, which
comes with the CUDA Toolkit and with pip's PyTorch and JAX.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_SOURCE_DIR}/debian_layout.cmake")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
# The C library that the compiler links against, which for packaging/build.sh is not this machine's.
memtally_ask(macros "${CMAKE_CXX_COMPILER}" -E -dM -x c++ -include features.h /dev/null)
string(REGEX MATCH "__GLIBC_MINOR__ ([0-9]+)" unused "${macros}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.${CMAKE_MATCH_1})")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_OUTPUT_CONFIG_FILE "${PROJECT_BINARY_DIR}/CPackConfig.cmake")
include(CPack)
