airlock_module(blob LINKS airlock_http PkgConfig::zstd)
# Loaded at its first use, and not linked.
target_include_directories(airlock_blob SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
