airlock_module(async LINKS airlock_base compiled_once Boost::json spdlog::spdlog)
