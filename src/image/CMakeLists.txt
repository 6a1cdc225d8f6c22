airlock_module(image NO_ASIO LINKS airlock_crypto Boost::json LibArchive::LibArchive)
airlock_embed(airlock_image base_script ${CMAKE_CURRENT_SOURCE_DIR}/base.sh)
airlock_embed(airlock_image agent_program ${AIRLOCK_AGENT} $<TARGET_NAME_IF_EXISTS:airlock-agent>)
