# An ordinary JNI project. The toolchain file alone makes its library a sandbox class.
cmake_minimum_required(VERSION 3.21)
project(greeter C)

find_package(Java REQUIRED COMPONENTS Development)
find_package(JNI REQUIRED)
include(UseJava)

add_library(greeter SHARED greeter.c)
target_include_directories(greeter PRIVATE ${JNI_INCLUDE_DIRS})

add_jar(greeter-jar Greeter.java OUTPUT_NAME greeter)
