# A toolchain file that builds C and C++ through Regatta:
#
#   cmake -B build --toolchain regatta.cmake [-DREGATTA_OPTIONS="--strict --effort=5"]
#
# The options are part of each command, and hold for as long as the build directory does.

cmake_minimum_required(VERSION 3.21)

find_program(REGATTA regatta HINTS "${CMAKE_CURRENT_LIST_DIR}/../../bin" REQUIRED)
set(REGATTA_OPTIONS "" CACHE STRING "Options of `regatta cc`, quoted as for a shell")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES REGATTA REGATTA_OPTIONS)

if(DEFINED REGATTA_CONFIGURED AND NOT "${REGATTA_CONFIGURED}" STREQUAL "${REGATTA_OPTIONS}")
  message(FATAL_ERROR "This directory was configured with REGATTA_OPTIONS=\"${REGATTA_CONFIGURED}\". "
                      "CMake keeps a compiler's options, so use a new one, or --fresh.")
endif()
set(REGATTA_CONFIGURED "${REGATTA_OPTIONS}" CACHE INTERNAL "")

separate_arguments(regatta_options UNIX_COMMAND "${REGATTA_OPTIONS}")
set(CMAKE_C_COMPILER "${REGATTA}" cc ${regatta_options})
set(CMAKE_CXX_COMPILER "${REGATTA}" c++ ${regatta_options})

# Under LTO the linker generates the code, and only lld can load Regatta.
set(CMAKE_C_LINK_OPTIONS_IPO -fuse-ld=lld)
set(CMAKE_CXX_LINK_OPTIONS_IPO -fuse-ld=lld)
