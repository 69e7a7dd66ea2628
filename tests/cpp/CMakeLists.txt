# A host project: it takes in the examples and gramfit with them, and must find its own settings unchanged.
cmake_minimum_required(VERSION 3.21)
project(gramfit_tests LANGUAGES CXX)

function(read_settings result)
  get_directory_property(options COMPILE_OPTIONS)
  get_directory_property(definitions COMPILE_DEFINITIONS)
  set(${result} "${CMAKE_BUILD_TYPE}|${CMAKE_CXX_FLAGS}|${CMAKE_CXX_STANDARD}|${BUILD_SHARED_LIBS}|\
${CMAKE_POSITION_INDEPENDENT_CODE}|${options}|${definitions}" PARENT_SCOPE)
endfunction()

read_settings(before)
set(GRAMFIT_SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
add_subdirectory(${GRAMFIT_SOURCE}/examples/cpp examples)
read_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "gramfit changed the host's settings from ${before} to ${after}")
endif()

add_executable(core_tests main.cpp effects.cpp embedding.cpp models.cpp online.cpp sweep.cpp)
# The thread sanitizer brings its own operator new, and so does a DLL.
if(NOT CMAKE_CXX_FLAGS MATCHES "sanitize=thread" AND NOT (WIN32 AND BUILD_SHARED_LIBS))
  target_sources(core_tests PRIVATE allocations.cpp)
endif()
add_executable(fuzz_reader fuzz_reader.cpp)
target_link_libraries(core_tests PRIVATE gramfit::gramfit)
target_link_libraries(fuzz_reader PRIVATE gramfit::gramfit)

find_package(Eigen3 QUIET NO_MODULE)
if(Eigen3_FOUND)
  target_link_libraries(core_tests PRIVATE Eigen3::Eigen)
  target_compile_definitions(core_tests PRIVATE HAVE_EIGEN)
endif()
