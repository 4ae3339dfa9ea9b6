include(html/embed.cmake)

file(GLOB stages CONFIGURE_DEPENDS analysis/*.cpp commands/*.cpp export/*.cpp html/*.cpp names/*.cpp render/*.cpp)
add_library(memtally_tools STATIC ${stages} ${page_source}
  child.cpp group_witness.cpp input.cpp output.cpp parts.cpp progress.cpp screen.cpp)
target_link_libraries(memtally_tools PUBLIC memtally_schema
                      PRIVATE memtally::fmt memtally::protozero nlohmann_json::nlohmann_json ZLIB::ZLIB "${DW_LIBRARY}"
                              ${CMAKE_DL_LIBS})

add_executable(memtally_command main.cpp)
target_link_libraries(memtally_command PRIVATE memtally_tools CLI11::CLI11)
# The old kind of search path also serves the libraries that libdw needs.
target_link_options(memtally_command PRIVATE -static-libstdc++ -static-libgcc LINKER:--disable-new-dtags)
set_target_properties(memtally_command PROPERTIES OUTPUT_NAME memtally RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
                      INSTALL_RPATH "$ORIGIN/../lib/memtally" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS memtally_command RUNTIME DESTINATION bin)
