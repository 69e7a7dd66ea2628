# A toolchain file for Zig's Clang, which brings libc++ and the C library of each target.
# The environment gives the program as ZIG, and the target, such as aarch64-macos, as ZIG_TARGET.
set(CMAKE_CXX_COMPILER $ENV{ZIG} c++ -target $ENV{ZIG_TARGET})
set(CMAKE_CXX_COMPILER_ID_FLAGS_ALWAYS -c)  # Linking would make Zig compile libraries that may go unused.
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR $ENV{ZIG_TARGET})
if($ENV{ZIG_TARGET} MATCHES windows)
  set(CMAKE_SYSTEM_NAME Windows)
elseif($ENV{ZIG_TARGET} MATCHES macos)
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_INSTALL_NAME_TOOL false)  # CMake wants one, but only installing would run it.
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()

foreach(step CREATE APPEND)
  set(CMAKE_CXX_ARCHIVE_${step} "$ENV{ZIG} ar qcs <TARGET> <OBJECTS>")
endforeach()
set(CMAKE_CXX_ARCHIVE_FINISH "")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
