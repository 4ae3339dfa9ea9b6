include(output/html/embed.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(front_end cli/main.cpp cli/command_line.cpp cli/metrics_server.cpp cli/commands/metrics.cpp)
list(TRANSFORM front_end PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
list(REMOVE_ITEM sources ${front_end})

add_library(memtally_tools STATIC ${sources} ${page_source})
target_link_libraries(memtally_tools PUBLIC memtally_schema
                      PRIVATE memtally::dw memtally::fmt memtally::json memtally::protozero ZLIB::ZLIB ${CMAKE_DL_LIBS})
set_source_files_properties(launch/installation.cpp PROPERTIES COMPILE_DEFINITIONS "MEMTALLY_LIBRARY_FOLDER=\"${library_folder}\"")

add_library(memtally_front_end OBJECT ${front_end})
target_link_libraries(memtally_front_end PUBLIC memtally_tools PRIVATE memtally::cli11 memtally::fmt memtally::httplib)

# Links the command into `folder`. A test calls this too, with a table that has one more allocator.
function(memtally_add_command name folder)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE memtally_front_end)
  # The old kind of search path also serves the libraries that libdw needs, and comes before LD_LIBRARY_PATH.
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc LINKER:--disable-new-dtags)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME memtally RUNTIME_OUTPUT_DIRECTORY "${folder}"
                        INSTALL_RPATH "$ORIGIN/../${library_folder}/memtally" BUILD_WITH_INSTALL_RPATH ON)
endfunction()

memtally_add_command(memtally_command "${PROJECT_BINARY_DIR}/bin")
install(TARGETS memtally_command RUNTIME DESTINATION "${command_destination}")
install(DIRECTORY python/memtally DESTINATION "${module_destination}" PATTERN __pycache__ EXCLUDE)
