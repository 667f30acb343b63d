# launch.cu as a user's project builds it: CUDA source, with no option but the package's targets.
cmake_minimum_required(VERSION 3.21)
project(launch LANGUAGES HIP)

find_package(warpfit REQUIRED)

add_executable(launch launch.cu)
set_source_files_properties(launch.cu PROPERTIES LANGUAGE HIP)
set_target_properties(launch PROPERTIES HIP_STANDARD 17)
target_link_libraries(launch PRIVATE warpfit::warpfit warpfit::cuda_on_amd)
