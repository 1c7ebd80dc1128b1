cmake_minimum_required(VERSION 3.16)
project(embedding_gradient LANGUAGES CXX)

find_package(strew 0.1 REQUIRED)

add_executable(embedding_gradient embedding_gradient.cpp)
target_link_libraries(embedding_gradient PRIVATE strew::strew)
