// Creating sandboxes and operating on them, and what each failure of the node leaves behind.
#include "tests/support/control_plane_test.h"

namespace airlock {
namespace {

using SandboxOperations = ControlPlaneTest;
constexpr auto kWithMemory = node::SnapshotContents::disk_and_memory;

TEST_F(SandboxOperations, TheNodeMatchesTheRecordAfterEachOperation) {
  const SandboxId id = create({.env = {{"NAME", "value"}}});
  ASSERT_NE(node.vm_of(id), nullptr);
  EXPECT_EQ(node.vm_of(id)->spec.env.at("NAME"), "value");

  clock.await(plane().sandboxes.pause(tenant(), id));
  EXPECT_TRUE(node.vm_of(id)->paused);
  clock.await(plane().sandboxes.suspend(tenant(), id, {}));
  EXPECT_EQ(state_of(id), State::suspended);
  EXPECT_TRUE(node.vms.empty());
  EXPECT_EQ(node.snapshots.size(), 1);

  clock.await(plane().sandboxes.wake(tenant(), id, {1h}));
  EXPECT_FALSE(node.vm_of(id)->paused);
  EXPECT_TRUE(node.snapshots.empty());
  clock.await(plane().sandboxes.remove(tenant(), id));
  EXPECT_EQ(state_of(id), State::deleted);
  EXPECT_TRUE(node.vms.empty());
}

TEST_F(SandboxOperations, AFailedCreateLeavesNoRecord) {
  node.fail_next("create", ErrorCode::at_capacity);
  EXPECT_TRUE(fails([&] { create({.name = "first"}); }, ErrorCode::at_capacity, "as planned"));
  EXPECT_TRUE(plane().registry.all().empty());
  EXPECT_TRUE(clock.await(fake().database.sandboxes.unfinished_on(fake().node_id)).empty());
  EXPECT_EQ(stored(create({.name = "first"})).name, "first");
}

TEST_F(SandboxOperations, AFailedSuspendOrWakeLeavesThePreviousStateUsable) {
  const SandboxId id = create({});
  node.fail_next("capture");
  EXPECT_TRUE(fails([&] { clock.await(plane().sandboxes.suspend(tenant(), id, {})); }, ErrorCode::internal,
                    "as planned"));
  EXPECT_EQ(state_of(id), State::running);
  EXPECT_FALSE(node.vm_of(id)->paused);

  clock.await(plane().sandboxes.suspend(tenant(), id, {}));
  node.fail_next("create");
  EXPECT_TRUE(fails([&] { clock.await(plane().sandboxes.wake(tenant(), id, {1h})); }, ErrorCode::internal,
                    "as planned"));
  EXPECT_EQ(state_of(id), State::suspended);
  EXPECT_EQ(clock.await(plane().sandboxes.wake(tenant(), id, {1h})).state, State::running);
}

TEST_F(SandboxOperations, ARollbackReplacesTheVmAndKeepsTheSnapshot) {
  const SandboxId id = create({});
  const auto before = stored(id).vm;
  const auto snapshot =
      clock.await(plane().sandboxes.snapshot(tenant(), id, TemplateName{"saved"}, kWithMemory));
  clock.await(plane().sandboxes.roll_back(tenant(), id, "saved", kWithMemory, {}));
  ASSERT_EQ(node.vms.size(), 1);
  EXPECT_NE(node.vms.begin()->first, before);
  EXPECT_TRUE(node.snapshots.contains(snapshot.id));
}

TEST_F(SandboxOperations, EachChildOfAForkStartsOrFailsByItselfAndHasItsParentsPolicy) {
  const SandboxId id = create({.policy = {{"allow", boost::json::array{"example.test"}}}});
  node.fail_next("create");
  const auto results = clock.await(plane().factory.fork(key(), id, 3, 1h));
  EXPECT_EQ(
      std::ranges::count_if(results, [](const auto& each) { return std::holds_alternative<Error>(each); }),
      1);
  EXPECT_EQ(node.vms.size(), 3);
  for (const auto& [vm_id, vm] : node.vms)
    EXPECT_NE(vm.spec.egress.policy.reveal().find("example.test"), std::string::npos);
  EXPECT_TRUE(node.snapshots.empty());
}

TEST_F(SandboxOperations, AnotherTenantCannotFindASandbox) {
  const SandboxId id = create({});
  const TenantId other = clock.await(plane().tenants.create("other", {})).id;
  EXPECT_TRUE(
      fails([&] { clock.await(plane().sandboxes.remove(other, id)); }, ErrorCode::not_found, "not found"));
  EXPECT_EQ(state_of(id), State::running);
}

TEST_F(SandboxOperations, TheLimitOnCreatesInAMinuteLapses) {
  clock.await(
      plane().tenants.change_quota("default", [](store::Quota& quota) { quota.creates_per_minute = 1; }));
  create({});
  EXPECT_TRUE(fails([&] { create({}); }, ErrorCode::exhausted, "creates a minute"));
  clock.advance(61s);
  EXPECT_EQ(state_of(create({})), State::running);
}

TEST_F(SandboxOperations, ACreateNeverDecryptsThePolicyThatItWasGiven) {
  const auto plan =
      clock.await(plane().factory.plan(key(), {.from_template = "base", .rules = {.lifetime = 1h}}));
  const store::Sandbox sandbox = clock.await(plane().factory.create(plan)).sandbox;
  EXPECT_EQ(plane().egress.policy_of(sandbox), plan.policy);
}

TEST_F(SandboxOperations, APolicyThatTheGatewayRefusesIsNotKept) {
  const SandboxId id = create({});
  const auto allows = [&](const char* host) {
    const bool in_record =
        serialize(plane().egress.policy_of(stored(id))->document).find(host) != std::string::npos;
    EXPECT_EQ(node.vm_of(id)->spec.egress.policy.reveal().find(host) != std::string::npos, in_record);
    return in_record;
  };
  clock.await(plane().egress.allow(tenant(), id, {"kept.test"}, {}));
  node.fail_next("set_egress");
  EXPECT_TRUE(fails([&] { clock.await(plane().egress.allow(tenant(), id, {"lost.test"}, {})); },
                    ErrorCode::internal, "as planned"));
  EXPECT_TRUE(allows("kept.test"));
  EXPECT_FALSE(allows("lost.test"));
}

TEST_F(SandboxOperations, ARotatedSecretReachesTheGatewayAndNeverTheGuest) {
  clock.await(plane().secrets.create(tenant(), "token", {Secret("first-value")}));
  const SandboxId id = create(
      {.policy = {{"secrets", boost::json::array{policy::parse_secret_flag("TOKEN=token@api.test")}}}});
  EXPECT_NE(node.vm_of(id)->spec.env.at("TOKEN"), "first-value");
  clock.await(plane().secrets.rotate(tenant(), "token", {Secret("second-value")}));
  clock.await(plane().egress.refresh_secret(tenant(), "token"));
  EXPECT_EQ(node.vm_of(id)->spec.egress.secrets.at(0).value.reveal(), "second-value");
}

}  // namespace
}  // namespace airlock
