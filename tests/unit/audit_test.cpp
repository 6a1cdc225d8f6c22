#include "control/audit.h"

#include "tests/unit/support.h"

namespace airlock::control {
namespace {

TEST(Audit, GuestsSlowDownAndThenStopBeforeTheirTenantIsRefused) {
  EXPECT_EQ(hourly_egress_limit(100'000, 499, 1000), 100'000);
  EXPECT_EQ(hourly_egress_limit(100'000, 500, 1000), 1000);
  EXPECT_EQ(hourly_egress_limit(50, 749, 1000), 1);
  EXPECT_EQ(hourly_egress_limit(100'000, 750, 1000), 0);
}

}  // namespace
}  // namespace airlock::control
