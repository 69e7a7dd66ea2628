cmake_minimum_required(VERSION 3.21...4.1)
# The one place that gives the version. The Python package reads it from here.
project(gramfit VERSION 0.2.0 LANGUAGES CXX)

option(GRAMFIT_PYTHON "Build the Python extension" OFF)
option(GRAMFIT_INSTALL "Install the headers, the library and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(GRAMFIT_WERROR "Treat compiler warnings as errors" OFF)

# GCC for Windows cannot align the stack for AVX, and clang-cl takes other options.
if(WIN32 AND (MSVC OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang))
  message(FATAL_ERROR "On Windows gramfit needs clang++: pass -G Ninja -DCMAKE_CXX_COMPILER=clang++")
elseif(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "gramfit needs GCC or Clang, for their vector extensions")
endif()

add_subdirectory(cpp)
