# Builds the only native code in fuser: the call path, and the CPU's worker pool and buffer pool.
cmake_minimum_required(VERSION 3.18...3.31)
project(fuser LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(Threads REQUIRED)

set(runtime_dir ${PROJECT_SOURCE_DIR}/python/fuser/runtime)
file(GLOB sources CONFIGURE_DEPENDS ${runtime_dir}/native/*.c)

Python_add_library(_native MODULE WITH_SOABI ${sources})
set_target_properties(_native PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_compile_options(_native PRIVATE -Wall -Wextra)
target_link_libraries(_native PRIVATE Python::NumPy Threads::Threads)
install(TARGETS _native LIBRARY DESTINATION fuser/runtime)

# Puts the module beside the Python sources. Renaming leaves running processes their old copy.
set(in_place ${runtime_dir}/$<TARGET_FILE_NAME:_native>)
add_custom_target(in-place
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:_native> ${in_place}.new
  COMMAND ${CMAKE_COMMAND} -E rename ${in_place}.new ${in_place}
  DEPENDS _native)

# Tests this source tree, with the Python that CMake found. That needs the `test` extra.
get_filename_component(python_bin ${Python_EXECUTABLE} DIRECTORY)
set(python ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/python "PATH=${python_bin}:$ENV{PATH}")
add_custom_target(check-fuser
  COMMAND ${python} lit --succinct --verbose test
  COMMAND ${python} pytest --numprocesses 2
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  USES_TERMINAL VERBATIM)
add_dependencies(check-fuser in-place)
