airlock_module(store LINKS airlock_async airlock_crypto SQLite::SQLite3)
# Loaded at its first use, and not linked.
target_include_directories(airlock_store SYSTEM PRIVATE ${pq_INCLUDE_DIRS})
