cmake_minimum_required(VERSION 3.18)
project(answer C CXX)

add_library(answer SHARED answer.c)
add_executable(program main.cpp)
target_link_libraries(program answer)

enable_testing()
add_test(NAME answers COMMAND program)
set_tests_properties(answers PROPERTIES PASS_REGULAR_EXPRESSION "answer 42")
