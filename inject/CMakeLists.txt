file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(kokkos/tool|direct/preload)\\.cpp$")
add_library(memtally_library_code OBJECT ${sources})
target_link_libraries(memtally_library_code PUBLIC memtally_schema memtally::cuda_headers memtally::spdlog ${CMAKE_DL_LIBS})

# Links the injected library into `folder`. A test calls this too, with the sources of one more allocator.
function(memtally_add_library name folder)
  set(exports "${PROJECT_SOURCE_DIR}/inject/exports.map")
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE memtally_library_code)
  # The C++ runtime is private, only the entry points are exported, and the library is never unloaded.
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc "LINKER:--version-script=${exports}"
                      LINKER:-z,defs LINKER:-z,nodelete LINKER:-z,now LINKER:--gc-sections)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME memtally LIBRARY_OUTPUT_DIRECTORY "${folder}" LINK_DEPENDS "${exports}")
endfunction()

memtally_add_library(memtally "${PROJECT_BINARY_DIR}/${library_folder}")
install(TARGETS memtally LIBRARY DESTINATION "${install_root}${library_folder}")

# A small library in memtally's private folder, which is loaded before libmemtally.so.
function(memtally_add_forerunner name source)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--gc-sections)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${private_folder}")
  add_dependencies(memtally ${name})
endfunction()

memtally_add_forerunner(memtally_kokkos allocators/kokkos/tool.cpp)
memtally_add_forerunner(memtally_direct capture/direct/preload.cpp)
target_include_directories(memtally_direct PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(memtally_direct PRIVATE memtally::cuda_headers)
target_link_options(memtally_direct PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capture/direct/preload.map")

foreach(script memtally_cupy.py sitecustomize.py)
  configure_file("allocators/python/${script}" "${private_folder}/python/${script}" COPYONLY)
endforeach()
