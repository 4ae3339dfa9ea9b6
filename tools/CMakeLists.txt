include(output/html/embed.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(front_end cli/main.cpp cli/command_line.cpp)
list(TRANSFORM front_end PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
list(REMOVE_ITEM sources ${front_end})

add_library(memtally_tools STATIC ${sources} ${page_source})
target_link_libraries(memtally_tools PUBLIC memtally_schema
                      PRIVATE memtally::dw memtally::fmt memtally::json memtally::protozero ZLIB::ZLIB ${CMAKE_DL_LIBS})
set_source_files_properties(launch/installation.cpp PROPERTIES COMPILE_DEFINITIONS "MEMTALLY_LIBRARY_FOLDER=\"${library_folder}\"")

add_executable(memtally_command ${front_end})
target_link_libraries(memtally_command PRIVATE memtally_tools memtally::cli11)
# The old kind of search path also serves the libraries that libdw needs, and comes before LD_LIBRARY_PATH.
target_link_options(memtally_command PRIVATE -static-libstdc++ -static-libgcc LINKER:--disable-new-dtags)
set_target_properties(memtally_command PROPERTIES OUTPUT_NAME memtally RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
                      INSTALL_RPATH "$ORIGIN/../${library_folder}/memtally" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS memtally_command RUNTIME DESTINATION "${command_destination}")
