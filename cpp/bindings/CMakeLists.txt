find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3.0.2 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_gramfit NO_EXTRAS ${sources})
gramfit_compile(_gramfit)
# Each file would spend most of its time on pybind11's own templates.
set_target_properties(_gramfit PROPERTIES UNITY_BUILD ${GRAMFIT_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(_gramfit PRIVATE gramfit::gramfit)
install(TARGETS _gramfit DESTINATION gramfit)
