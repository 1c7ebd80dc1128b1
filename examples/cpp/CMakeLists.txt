cmake_minimum_required(VERSION 3.16)
project(strew_examples LANGUAGES CXX)

find_package(strew 0.1 REQUIRED)

add_executable(embedding_gradient embedding_gradient.cpp)
target_link_libraries(embedding_gradient PRIVATE strew::strew)

# -DCMAKE_CXX_STANDARD=23 adds std::mdspan, if the standard library has it.
add_executable(spans spans.cpp)
target_link_libraries(spans PRIVATE strew::strew)

find_package(Eigen3 NO_MODULE)
if(Eigen3_FOUND)
  add_executable(eigen eigen.cpp)
  target_link_libraries(eigen PRIVATE strew::strew Eigen3::Eigen)
endif()
