# A project of its own, which uses an installed warpfit:
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(warpfit_examples LANGUAGES C)

find_package(warpfit 0.1 REQUIRED)

add_executable(plan plan.c)
target_link_libraries(plan PRIVATE warpfit::warpfit)

# One source, for whichever GPU compiler there is.
include(CheckLanguage)
foreach(language CUDA HIP)
  check_language(${language})
  if(CMAKE_${language}_COMPILER)
    enable_language(CXX ${language})
    add_executable(four_launches four_launches.cu)
    set_source_files_properties(four_launches.cu PROPERTIES LANGUAGE ${language})
    set_target_properties(four_launches PROPERTIES ${language}_STANDARD 17)
    target_link_libraries(four_launches PRIVATE warpfit::warpfit)
    break()
  endif()
endforeach()
