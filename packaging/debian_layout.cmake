# CPack runs this on what it is about to pack. Debian has its own places and forms for three of the files.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
file(RENAME "${share}/doc/memtally/NOTICES" "${share}/doc/memtally/copyright")
execute_process(COMMAND gzip -9n "${share}/man/man1/memtally.1" COMMAND_ERROR_IS_FATAL ANY)
