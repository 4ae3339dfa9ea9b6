# Fetches the page's libraries at the versions of the lock file, and sets page_source to a C++ file that holds the page.
set(page_folder "${CMAKE_CURRENT_BINARY_DIR}/page")
set(page_source "${page_folder}/template.cpp")
set(manifests "${CMAKE_CURRENT_LIST_DIR}/package.json" "${CMAKE_CURRENT_LIST_DIR}/package-lock.json")
file(GLOB page_files CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/page/*")
file(MAKE_DIRECTORY "${page_folder}")

add_custom_command(OUTPUT "${page_folder}/node_modules/.package-lock.json" DEPENDS ${manifests}
  COMMAND "${CMAKE_COMMAND}" -E copy ${manifests} .
  COMMAND "${NPM}" ci --ignore-scripts --no-audit --no-fund --loglevel=error
  WORKING_DIRECTORY "${page_folder}" COMMENT "Fetching uPlot" VERBATIM)
add_custom_command(OUTPUT "${page_source}" "${page_folder}/licences.txt"
  DEPENDS "${page_folder}/node_modules/.package-lock.json" ${page_files} "${CMAKE_CURRENT_LIST_DIR}/assemble.cmake"
  COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_LIST_DIR}/assemble.cmake"
  WORKING_DIRECTORY "${page_folder}" VERBATIM)
set_source_files_properties("${page_source}" PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
set(page_licences "${page_folder}/licences.txt" PARENT_SCOPE)
