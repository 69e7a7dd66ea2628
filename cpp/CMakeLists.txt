include(CheckCXXSymbolExists)
include(GNUInstallDirs)
find_package(Threads REQUIRED)

# Settings for our own code. Nothing here reaches a host project.
function(gramfit_compile target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  # Double-double arithmetic needs every operation rounded as it is written, whatever the host's
  # flags say. The last two flags change no result.
  target_compile_options(${target} PRIVATE
    $<$<CONFIG:>:-O3> -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math)
  # Where two objects share a stack slot, GCC 12 for aarch64 can read one before it is written.
  # Without sharing, it warns falsely of vectors that are filled lane by lane.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    target_compile_options(${target} PRIVATE -fstack-reuse=none -Wno-maybe-uninitialized)
  endif()
  if(GRAMFIT_WERROR)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
  endif()
  if(WIN32)  # Microsoft's headers would warn of `getenv`.
    target_compile_definitions(${target} PRIVATE _CRT_SECURE_NO_WARNINGS)
  endif()
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON
    UNITY_BUILD OFF)
endfunction()

if(GRAMFIT_PYTHON)
  include(bindings/bindings.cmake)
endif()

add_library(gramfit)
add_library(gramfit::gramfit ALIAS gramfit)

# One source, built once for each instruction set.
function(gramfit_kernels isa)
  set(target gramfit_kernels_${isa})
  add_library(${target} OBJECT src/kernels/kernels.cpp)
  gramfit_compile(${target})
  target_include_directories(${target} PRIVATE include src)
  target_compile_definitions(${target} PRIVATE
    GRAMFIT_ISA=${isa} GRAMFIT_ISA_${isa} GRAMFIT_ISA_NAME="${isa}")
  target_compile_options(${target} PRIVATE -O3 ${ARGN})
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_sources(gramfit PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# The compiler knows its target, where CMAKE_SYSTEM_PROCESSOR may name the machine that builds. A
# universal build for macOS fails this check, and so has the baseline kernels for both processors.
check_cxx_symbol_exists(__x86_64__ "" GRAMFIT_X86_64)
if(GRAMFIT_X86_64)
  gramfit_kernels(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma)
  gramfit_kernels(avx2 -mavx2 -mfma)
  target_compile_definitions(gramfit PRIVATE GRAMFIT_X86_KERNELS)
endif()
gramfit_kernels(baseline)

file(GLOB sources CONFIGURE_DEPENDS src/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "/kernels/kernels\\.cpp$")
target_sources(gramfit PRIVATE ${sources})
gramfit_compile(gramfit)
# Alone, a file would spend most of its time on the same headers as the others of its folder.
set_target_properties(gramfit PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_source_files_properties(src/support/system.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_features(gramfit PUBLIC cxx_std_20)
target_include_directories(gramfit
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_compile_definitions(gramfit PRIVATE GRAMFIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(gramfit PRIVATE Threads::Threads)
set_target_properties(gramfit PROPERTIES
  DEFINE_SYMBOL GRAMFIT_EXPORTS
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(BUILD_SHARED_LIBS)
  target_compile_definitions(gramfit PUBLIC GRAMFIT_SHARED)
  # Linked with a host's -ffast-math or -Ofast, the library would set flush-to-zero when loaded.
  target_link_options(gramfit PRIVATE -O3 -fno-fast-math -fno-unsafe-math-optimizations)
  if(NOT APPLE AND NOT WIN32)
    # The script hides the standard library's templates. Idle helper threads outlive a dlclose.
    target_link_options(gramfit PRIVATE
      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete")
  endif()
endif()

if(GRAMFIT_INSTALL)
  include(CMakePackageConfigHelpers)
  set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/gramfit)
  write_basic_package_version_file(gramfit-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(TARGETS gramfit EXPORT gramfit-targets)
  install(DIRECTORY include/ TYPE INCLUDE)
  install(EXPORT gramfit-targets NAMESPACE gramfit:: DESTINATION ${destination})
  install(FILES gramfit-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/gramfit-config-version.cmake
    DESTINATION ${destination})
endif()
