# The prefix must work on a machine that has only the NVIDIA driver, so libdw, libunwind and what they need go
# into lib/memtally. The build folder has the same layout.
set(private_folder "${PROJECT_BINARY_DIR}/lib/memtally")
execute_process(
  COMMAND "${CMAKE_COMMAND}" "-DROOTS=${DW_LIBRARY};${UNWIND_LIBRARY}" "-DFOLDER=${private_folder}"
          -P "${CMAKE_CURRENT_LIST_DIR}/copy_libraries.cmake"
  COMMAND_ERROR_IS_FATAL ANY)
install(DIRECTORY "${private_folder}" DESTINATION lib PATTERN __pycache__ EXCLUDE)
