file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(memtally SHARED ${sources})
target_link_libraries(memtally PRIVATE memtally_schema memtally::cuda_headers memtally::spdlog ${CMAKE_DL_LIBS})
# The C++ runtime is private, only the entry points are exported, and the library is never unloaded.
target_link_options(memtally PRIVATE -static-libstdc++ -static-libgcc "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    LINKER:-z,defs LINKER:-z,nodelete LINKER:-z,now LINKER:--gc-sections)
set_target_properties(memtally PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${library_folder}"
                      LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
install(TARGETS memtally LIBRARY DESTINATION "${install_root}${library_folder}")

foreach(script memtally_cupy.py sitecustomize.py)
  configure_file("allocators/python/${script}" "${private_folder}/python/${script}" COPYONLY)
endforeach()
