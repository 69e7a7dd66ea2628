cmake_minimum_required(VERSION 3.21)
project(gramfit_examples LANGUAGES CXX)

if(GRAMFIT_SOURCE)  # A copy of gramfit's source...
  add_subdirectory(${GRAMFIT_SOURCE} gramfit)
else()              # ...or an installed one.
  find_package(gramfit CONFIG REQUIRED)
endif()

foreach(program batch_fit sensor_calibration)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE gramfit::gramfit)
endforeach()
