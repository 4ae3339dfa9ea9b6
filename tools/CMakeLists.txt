add_library(memtally_tools STATIC
  analysis/advice.cpp analysis/combined_peak.cpp analysis/failures.cpp analysis/footprint.cpp analysis/growth.cpp
  analysis/sites.cpp analysis/summary.cpp analysis/timeline.cpp
  commands/doctor.cpp commands/merge.cpp commands/report.cpp commands/run.cpp
  names/function_name.cpp names/module_file.cpp names/resolver.cpp
  render/advice.cpp render/frames.cpp render/json_report.cpp render/terminal.cpp render/text_failures.cpp
  render/text_footprint.cpp render/text_process.cpp render/text_report.cpp render/units.cpp
  child.cpp group_witness.cpp input.cpp output.cpp parts.cpp)
target_link_libraries(memtally_tools PUBLIC memtally_schema
                      PRIVATE memtally::fmt nlohmann_json::nlohmann_json "${DW_LIBRARY}" ${CMAKE_DL_LIBS})

add_executable(memtally_command main.cpp)
target_link_libraries(memtally_command PRIVATE memtally_tools CLI11::CLI11)
# The old kind of search path also serves the libraries that libdw needs.
target_link_options(memtally_command PRIVATE -static-libstdc++ -static-libgcc LINKER:--disable-new-dtags)
set_target_properties(memtally_command PROPERTIES OUTPUT_NAME memtally RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
                      INSTALL_RPATH "$ORIGIN/../lib/memtally" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS memtally_command RUNTIME DESTINATION bin)
