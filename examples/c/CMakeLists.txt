cmake_minimum_required(VERSION 3.16)
project(kv_cache LANGUAGES C)

find_package(strew 0.1 REQUIRED)

add_executable(kv_cache kv_cache.c)
target_link_libraries(kv_cache PRIVATE strew::c)
