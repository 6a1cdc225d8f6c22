find_package(GTest REQUIRED)

foreach(suite unit vm)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(${suite}_tests ${sources})
  target_include_directories(${suite}_tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${suite}_tests PRIVATE airlock_api airlock_cluster airlock_dockerfile airlock_gateway GTest::gtest GTest::gtest_main)
  target_precompile_headers(${suite}_tests REUSE_FROM airlock_headers)
endforeach()

find_package(rapidcheck REQUIRED)
target_link_libraries(unit_tests PRIVATE rapidcheck)
