# From a .tflite file to firmware for the LM3S6965. The target `run` runs it in QEMU.
cmake_minimum_required(VERSION 3.21)
set(CMAKE_TOOLCHAIN_FILE "${CMAKE_CURRENT_SOURCE_DIR}/cortex-m3.cmake")
project(firmware C)
add_compile_options(-Wall -Wextra -Werror)

# In a project of your own, make this file with `tuck show cmake > Tuck.cmake`.
include(../../cmake/Tuck.cmake)
tuck_add_model(motion
  MODEL motion.tflite
  TARGET cortex_m3
  PIPELINE smallest
  WEIGHTS_SECTION .weights
  OPTIONS --by-rows frame)

add_executable(firmware main.c board.c)
target_link_libraries(firmware PRIVATE motion)
target_link_options(firmware PRIVATE -T "${CMAKE_CURRENT_SOURCE_DIR}/link.ld" -Wl,--print-memory-usage)

add_custom_target(run
  COMMAND qemu-system-arm -machine lm3s6965evb -kernel $<TARGET_FILE:firmware> -display none -serial none -monitor none
          -nic none -chardev stdio,id=console -semihosting-config enable=on,chardev=console
  VERBATIM)
