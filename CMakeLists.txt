cmake_minimum_required(VERSION 3.25)
project(airlock VERSION 0.1.0 LANGUAGES C CXX)

option(AIRLOCK_TESTS "Build the tests" OFF)
option(AIRLOCK_WERROR "Treat warnings as errors" ON)
set(AIRLOCK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Most of a file's time goes to the templates of Asio and Boost.JSON, which a batch of files shares.
option(CMAKE_UNITY_BUILD "Compile a few sources at a time" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12 CACHE STRING "More build sooner, and fewer rebuild sooner")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections -fdata-sections
                    $<$<BOOL:${AIRLOCK_WERROR}>:-Werror>)
add_link_options(-Wl,--gc-sections)
include(cmake/hardening.cmake)

# ccache can only reuse what was built on a precompiled header if that header holds no timestamp.
find_program(CCACHE ccache)
if(CCACHE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 ${CCACHE})
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibArchive REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(nftables REQUIRED IMPORTED_TARGET libnftables)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(cares REQUIRED IMPORTED_TARGET libcares)
pkg_check_modules(idn2 REQUIRED IMPORTED_TARGET libidn2)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(pq REQUIRED libpq>=14)
pkg_check_modules(curl REQUIRED libcurl>=7.88)
find_library(WSLAY wslay REQUIRED)

include(cmake/modules.cmake)

# The third-party headers that nearly every file needs, parsed once.
file(CONFIGURE OUTPUT headers.cpp CONTENT "")
add_library(airlock_headers OBJECT ${PROJECT_BINARY_DIR}/headers.cpp)
target_link_libraries(airlock_headers PUBLIC Boost::json spdlog::spdlog)
target_precompile_headers(airlock_headers PRIVATE
  <boost/asio/awaitable.hpp> <boost/asio/steady_timer.hpp> <boost/asio/use_awaitable.hpp> <boost/json.hpp>
  <spdlog/spdlog.h> <google/protobuf/map.h> <google/protobuf/map_field_lite.h> <filesystem> <deque> <map> <set>)

add_subdirectory(proto)
if(NOT AIRLOCK_SANITIZE)
  add_subdirectory(guest)
endif()
foreach(module base crypto async http tls policy gateway jail vmm image node build dockerfile store blob control cluster
               api cli)
  add_subdirectory(src/${module})
endforeach()
include(cmake/install.cmake)
if(AIRLOCK_TESTS)
  add_subdirectory(tests)
endif()
