# Copies the shared libraries in ROOTS, and all that they need but the C library, to FOLDER under their sonames.
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${ROOTS} RESOLVED_DEPENDENCIES_VAR needed
     PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s)\\.so")
file(MAKE_DIRECTORY "${FOLDER}")
foreach(library IN LISTS ROOTS needed)
  execute_process(COMMAND objdump -p "${library}" OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" soname "${headers}")
  file(REAL_PATH "${library}" file)
  file(COPY_FILE "${file}" "${FOLDER}/${CMAKE_MATCH_1}" ONLY_IF_DIFFERENT)
endforeach()
