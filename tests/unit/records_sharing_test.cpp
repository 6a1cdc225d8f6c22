// The rest of the contract of the records: odd values, and several replicas at one database.
#include "store/audit_file.h"
#include "store/objects.h"
#include "store/roster.h"
#include "tests/unit/records.h"

namespace airlock::control {
namespace {

using store::Object;

TEST_F(Records, TextKeepsEveryByteAndIsFoundByIt) {
  using namespace std::string_literals;
  for (const std::string& text :
       {"a\0b"s, "\x01zz"s, "'; DROP TABLE sandboxes; -- ? $1"s, "\\u0000"s, "ü"s}) {
    Sandbox sandbox = running_sandbox();
    sandbox.name = text + "\xff";
    sandbox.metadata = {{"key", text}};
    save(sandbox);
    const auto found = await(database.list_sandboxes(tenant, {.metadata = sandbox.metadata}));
    ASSERT_EQ(found.size(), 1U) << printable(text);
    EXPECT_EQ(found[0].name, sandbox.name);
    EXPECT_EQ(found[0].metadata, sandbox.metadata);
  }
}

TEST_F(Records, PagesFollowOneAnotherAcrossStates) {
  std::vector<SandboxId> made;
  for (int index = 0; index < 7; ++index) {
    Sandbox sandbox = running_sandbox();
    sandbox.state = index % 2 == 0 ? State::running : State::suspended;
    sandbox.started_at = Time(std::chrono::seconds(index));
    save(sandbox);
    made.insert(made.begin(), sandbox.id);
  }
  std::vector<SandboxId> listed;
  for (store::SandboxQuery query{.limit = 3}; listed.size() < made.size();) {
    const auto page = await(database.list_sandboxes(tenant, query));
    ASSERT_FALSE(page.empty());
    for (const Sandbox& each : page) listed.push_back(each.id);
    query.cursor = {page.back().started_at, page.back().id};
  }
  EXPECT_EQ(listed, made);
}

TEST_F(Records, ASaveThatFailsTakesNoOtherOfItsBatchWithIt) {
  const Sandbox good = running_sandbox();
  Sandbox bad = running_sandbox();
  bad.node = NodeId::random();
  std::optional<std::optional<Error>> error;
  await(async::both(
      async::keep_result(async::attempt(database.save(bad, {OperationId::random(), "test"})), error),
      database.save(good, {OperationId::random(), "test"})));
  EXPECT_TRUE(async::take_result(error));
  EXPECT_EQ(await(database.list_sandboxes(tenant, {})).size(), 1U);
}

TEST_F(Records, OnlyOneReplicaKeepsASandboxAndTheFormerIsShutOut) {
  store::Roster roster(location);
  const std::array ids = {ReplicaId::random(), ReplicaId::random()};
  store::Database first(location, ids[0]);
  store::Database second(location, ids[1]);
  for (const ReplicaId& id : ids) await(roster.add_replica(id, "address"));
  Sandbox sandbox = running_sandbox();
  save_to(first, sandbox);
  EXPECT_EQ(await(second.find_keeper(sandbox.id)), ids[0].str());
  EXPECT_FALSE(await(second.take_sandbox(sandbox.id)));

  await(roster.remove_replica(ids[0]));
  await(second.close_interrupted());
  EXPECT_EQ(await(second.due_sandboxes(10)), std::vector{sandbox.id});
  auto taken = await(second.take_sandbox(sandbox.id));
  sandbox.epoch += 1000;
  EXPECT_GT(async::take_result(taken).epoch, sandbox.epoch);
  EXPECT_TRUE(fails([&] { save_to(first, sandbox); }, Fault::conflict, "taken over"));
  EXPECT_TRUE(await(second.due_sandboxes(10)).empty());
}

TEST_F(Records, ANodeIsLostOnlyIfItHasHadNoBeatSinceAndThenStaysLost) {
  store::Roster roster(location);
  const store::NodeRecord node{NodeId::random(), "name"};
  const auto beat = [&] { return await(roster.beat(ReplicaId::random(), {node.id}, 30s)); };
  ASSERT_TRUE(await(roster.enrol(node)));
  const std::int64_t seen = beat().nodes.at(0).beats;
  EXPECT_TRUE(beat().renewed.contains(node.id));
  EXPECT_FALSE(await(roster.lose_node(node.id, seen)));
  EXPECT_TRUE(await(roster.lose_node(node.id, seen + 1)));
  EXPECT_TRUE(beat().renewed.empty());
  EXPECT_FALSE(await(roster.enrol(node)));
}

TEST_F(Records, AnObjectIsRemovedOnlyOnceNothingRefersToIt) {
  store::Objects objects(database.connections());
  Sandbox sandbox = running_sandbox();
  const std::string subject = sandbox.fallback.emplace(SnapshotId::random()).str();
  const Object snapshot = await(objects.want({Object::Kind::snapshot, subject}, 1h));
  const Object base = await(objects.want({Object::Kind::base, "memory"}, -1h, snapshot.id));
  await(objects.mark_stored(snapshot.id, 1));
  const auto condemned = [&] {
    await(objects.release(Object::Kind::snapshot, subject));
    std::vector<ObjectId> ids;
    for (const Object& each : await(objects.condemn(1h))) ids.push_back(each.id);
    return ids;
  };
  save(sandbox);
  EXPECT_TRUE(condemned().empty());
  sandbox.fallback.reset();
  ++sandbox.epoch;
  save(sandbox);
  EXPECT_EQ(condemned(), std::vector{snapshot.id});
  EXPECT_FALSE(await(objects.find(Object::Kind::snapshot, subject)));
  await(objects.erase(await(objects.find(snapshot.id)).value_or(base)));
  EXPECT_EQ(condemned(), std::vector{base.id});
}

TEST_F(Records, AStartCountsAgainstItsTenantFromWhenItIsNoted) {
  Sandbox sandbox = running_sandbox();
  sandbox.state = State::creating;
  save(sandbox);
  EXPECT_TRUE(fails(
      [&] {
        await(database.note_start(sandbox, [](const store::Held&) { throw Error(Fault::over_quota, "no"); }));
      },
      Fault::over_quota, "no"));
  EXPECT_EQ(await(database.held_by(tenant)).sandboxes, 0);
  await(database.note_start(sandbox, {}));
  EXPECT_EQ(await(database.held_by(tenant)).memory_mib, sandbox.resources.memory_mib);
}

TEST_F(Records, TheFirstReplyUnderAKeyStands) {
  const Digest key = Digest::from("key");
  EXPECT_EQ(await(database.add_reply(tenant, key, "first")), "first");
  EXPECT_EQ(await(database.add_reply(tenant, key, "second")), "first");
}

TEST_F(Records, TheAuditLogReadsBackInOrderAndForgetsByAge) {
  store::AuditFile log(store::is_postgres_url(location) ? location : std::string(scratch / "audit"));
  const SandboxId id = SandboxId::random();
  await(log.append({{tenant, id, R"({"a":1})"}},
                   {{.tenant = tenant, .sandbox = id, .action = "old", .time = now() - 1h},
                    {.tenant = tenant, .sandbox = id, .action = "new", .time = now()}}));
  const auto all = await(log.read({.tenant = tenant}));
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[1].metadata, R"({"a":1})");
  EXPECT_EQ(await(log.read({.after = all[0].sequence})).at(0).action, "new");
  await(log.erase_before(now() - 1min));
  EXPECT_EQ(await(log.read({})).at(0).action, "new");
}

}  // namespace
}  // namespace airlock::control
