cmake_minimum_required(VERSION 3.21)
project(gramfit_benchmarks LANGUAGES CXX)

add_subdirectory(.. gramfit)
find_package(Eigen3 REQUIRED NO_MODULE)

# Eigen is built for this CPU, and gramfit as it is for any user.
add_executable(eigen eigen.cpp)
target_compile_options(eigen PRIVATE -O3 -march=native -DNDEBUG)
target_link_libraries(eigen PRIVATE gramfit::gramfit Eigen3::Eigen)
