airlock_module(crypto NO_ASIO LINKS airlock_base OpenSSL::Crypto PkgConfig::xxhash)
