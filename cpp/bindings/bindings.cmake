if(CMAKE_CROSSCOMPILING)
  find_package(Python 3.11 REQUIRED COMPONENTS Development.Module)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
find_package(pybind11 3.0.2 CONFIG REQUIRED)

# This is the longest unit, so it should start first. Ninja starts with the units that are most
# steps from the end, and among those with the first declared. Hence a library, ahead of the core's,
# that takes the core's headers without depending on it.
file(GLOB binding_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
add_library(gramfit_bindings STATIC ${binding_sources})
gramfit_compile(gramfit_bindings)
# Each file would spend most of its time on pybind11's own templates.
set_target_properties(gramfit_bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(gramfit_bindings PRIVATE include)
target_compile_definitions(gramfit_bindings PRIVATE $<TARGET_PROPERTY:gramfit,INTERFACE_COMPILE_DEFINITIONS>)
target_link_libraries(gramfit_bindings PRIVATE pybind11::module)

pybind11_add_module(_gramfit NO_EXTRAS $<TARGET_OBJECTS:gramfit_bindings>)
target_link_libraries(_gramfit PRIVATE gramfit_bindings gramfit::gramfit)
install(TARGETS _gramfit DESTINATION gramfit)

if(MINGW)
  # Python does not search the PATH for the C++ library's DLLs.
  target_link_options(_gramfit PRIVATE -static-libstdc++ -static-libgcc)
  # Python 3.11's headers work this out only for Microsoft's compiler.
  target_compile_definitions(gramfit_bindings PRIVATE MS_WIN64=)
endif()
