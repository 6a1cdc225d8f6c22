// The parts of header-only libraries that every batch of sources would otherwise compile again.
#include <fmt/format.h>

#include <boost/asio/impl/src.hpp>

// precompiled.h declares it. The copy in fmt's own library has a name that only GCC can link to.
#if FMT_VERSION / 100 == 901
template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
#endif
