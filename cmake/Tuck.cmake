# tuck_add_model(NAME MODEL file [TARGET target] [PIPELINE pipeline] [WEIGHTS_SECTION section] [OPTIONS option...])
#
# Adds the static library NAME, which holds a model as C with its weights. Link it, and include NAME.h. The C is written
# again whenever tuck changes, or any file that it read: the model, its external data, YAML, or a kernel's C.
#
# Paths are taken from the folder of the calling CMakeLists.txt. OPTIONS are passed on to `tuck compile`.
# Set TUCK_EXECUTABLE if `tuck` is not on the path. This needs CMake 3.21.

find_program(TUCK_EXECUTABLE tuck REQUIRED NO_CMAKE_FIND_ROOT_PATH)

function(tuck_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "MODEL;TARGET;PIPELINE;WEIGHTS_SECTION" "OPTIONS")
  if(NOT DEFINED given_MODEL OR DEFINED given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: tuck_add_model(NAME MODEL file [TARGET target] [PIPELINE pipeline] "
                        "[WEIGHTS_SECTION section] [OPTIONS option...])")
  endif()

  set(options ${given_OPTIONS})
  if(DEFINED given_TARGET)
    list(APPEND options --target "${given_TARGET}")
  endif()
  if(DEFINED given_PIPELINE)
    list(APPEND options --pipeline "${given_PIPELINE}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.tuck")
  set(sources "${folder}/${name}.h" "${folder}/${name}.c" "${folder}/${name}.weights.c")
  cmake_path(ABSOLUTE_PATH given_MODEL OUTPUT_VARIABLE model)
  add_custom_command(
    OUTPUT ${sources}
    COMMAND "${TUCK_EXECUTABLE}" compile "${model}" ${options}
            --emit c --const-weights --name "${name}" -o "${folder}" --depfile "${folder}/${name}.d"
    DEPENDS "${model}" "${TUCK_EXECUTABLE}"
    DEPFILE "${folder}/${name}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling ${given_MODEL} with tuck"
    VERBATIM)

  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC "${folder}")
  target_compile_features(${name} PRIVATE c_std_99)
  if(NOT MSVC)
    target_link_libraries(${name} PUBLIC m)
  endif()
  if(DEFINED given_WEIGHTS_SECTION)
    string(TOUPPER "${name}" prefix)
    target_compile_definitions(${name} PRIVATE "${prefix}_WEIGHTS_SECTION=\"${given_WEIGHTS_SECTION}\"")
  endif()
endfunction()
