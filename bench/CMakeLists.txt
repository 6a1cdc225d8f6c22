airlock_module(bench LINKS airlock_server airlock_client)
airlock_embed(airlock_bench bench_sdk_program ${CMAKE_CURRENT_SOURCE_DIR}/sdk.py)
airlock_embed(airlock_bench bench_noise_script ${CMAKE_CURRENT_SOURCE_DIR}/noise.sh)
airlock_embed(airlock_bench bench_work_script ${CMAKE_CURRENT_SOURCE_DIR}/work.sh)
