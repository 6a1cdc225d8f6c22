airlock_module(cli LINKS airlock_api airlock_cluster airlock_dockerfile airlock_gateway CLI11::CLI11
  TOGETHER cluster_flags.cpp command_line.cpp completion.cpp config.cpp flags.cpp host_flags.cpp manual.cpp
           mcp/mcp.cpp sandbox_flags.cpp serve_flags.cpp team_flags.cpp template_flags.cpp)
airlock_embed(airlock_cli bench_sdk_program ${CMAKE_CURRENT_SOURCE_DIR}/bench/sdk.py)
airlock_embed(airlock_cli bench_noise_script ${CMAKE_CURRENT_SOURCE_DIR}/bench/noise.sh)
set_source_files_properties(main.cpp mcp/protocol.cpp PROPERTIES COMPILE_DEFINITIONS AIRLOCK_VERSION="${PROJECT_VERSION}")

# main() comes from the library, so that it shares the precompiled headers.
add_executable(airlock $<TARGET_OBJECTS:airlock_headers>)
target_link_libraries(airlock PRIVATE airlock_cli)
