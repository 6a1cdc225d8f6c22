// The third-party headers that nearly every file needs, parsed once.
#pragma once

#include <google/protobuf/map.h>
#include <google/protobuf/map_field_lite.h>
#include <spdlog/spdlog.h>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/json.hpp>
#include <deque>
#include <filesystem>
#include <map>
#include <set>

// fmt 9's library has this, but its header does not say so. Each file that logs would compile all of fmt.
#if FMT_VERSION / 100 == 901
extern template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
#endif
