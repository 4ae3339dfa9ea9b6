# Turns a file <name>.sql of schema/ into the header sql/<name>.hpp. Each "-- name: x" line starts a statement
# (or a script), which becomes the constant memtally::sql::x.
function(memtally_embed_sql output_folder)
  foreach(source IN LISTS ARGN)
    get_filename_component(name "${source}" NAME_WE)
    file(READ "${source}" text)
    string(REGEX REPLACE "-- name: ([a-z0-9_]+)\n" ")sql\";\ninline constexpr const char* \\1 = R\"sql(" text "${text}")
    string(FIND "${text}" "inline constexpr" first)
    string(SUBSTRING "${text}" ${first} -1 text)
    file(CONFIGURE OUTPUT "${output_folder}/sql/${name}.hpp" @ONLY
         CONTENT "#pragma once\nnamespace memtally::sql {\n@text@)sql\";\n}\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
  endforeach()
endfunction()
