include(Testing)

# A sanitized build has no compiler of its own.
if(SANITIZERS)
  set(STAGE "${PROJECT_SOURCE_DIR}/build/stage")
endif()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
