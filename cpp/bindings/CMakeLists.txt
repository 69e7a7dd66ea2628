find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3.0.2 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_gramfit NO_EXTRAS ${sources})
gramfit_compile(_gramfit)
target_link_libraries(_gramfit PRIVATE gramfit::gramfit)
install(TARGETS _gramfit DESTINATION gramfit)
