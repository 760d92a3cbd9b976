# Writes OUTPUT, a C file that defines the PAGE_FILES of page_files.h with the bytes of FILES.
set(arrays "")
set(rows "")
foreach(file ${FILES})
  cmake_path(GET file FILENAME name)
  string(MAKE_C_IDENTIFIER "file_${name}" array)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}};\n")
  string(APPEND rows "    {\"${name}\", ${array}, sizeof ${array}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cli/explore/page_files.h\"\n\n${arrays}\n"
  "const page_file PAGE_FILES[] = {\n${rows}    {NULL, NULL, 0}};\n")
