airlock_module(backup LINKS airlock_config airlock_image airlock_store airlock_vmm PkgConfig::zstd)
