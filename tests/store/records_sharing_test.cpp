// The rest of the contract of the records: odd values, and several replicas at one database.
#include "store/audit_log.h"
#include "store/member_table.h"
#include "store/repositories/blob_repository.h"
#include "tests/support/records.h"

namespace airlock::control {
namespace {

using store::BlobRecord;

TEST_F(Records, TextKeepsEveryByteAndIsFoundByIt) {
  using namespace std::string_literals;
  for (const std::string& text :
       {"a\0b"s, "\x01zz"s, "'; DROP TABLE sandboxes; -- ? $1"s, "\\u0000"s, "ü"s}) {
    Sandbox sandbox = running_sandbox();
    sandbox.name = text + "\xff";
    sandbox.metadata = {{"key", text}};
    save(sandbox);
    const auto found = await(database.sandboxes.list(tenant, {.metadata = sandbox.metadata}));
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
    const auto page = await(database.sandboxes.list(tenant, query));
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
  await(async::both(async::store_result(
                        async::attempt(database.sandboxes.save(bad, {OperationId::random(), "test"})), error),
                    database.sandboxes.save(good, {OperationId::random(), "test"})));
  EXPECT_TRUE(async::take_result(error));
  EXPECT_EQ(await(database.sandboxes.list(tenant, {})).size(), 1U);
}

TEST_F(Records, OnlyOneReplicaKeepsASandboxAndTheFormerIsShutOut) {
  store::MemberTable member_table(location);
  const std::array ids = {ReplicaId::random(), ReplicaId::random()};
  store::Database first(location, ids[0]);
  store::Database second(location, ids[1]);
  for (const ReplicaId& id : ids) await(member_table.add_replica(id, "address"));
  Sandbox sandbox = running_sandbox();
  save_to(first, sandbox);
  EXPECT_EQ(await(second.ownership.find_owner(sandbox.id)), ids[0].str());
  EXPECT_FALSE(await(second.ownership.acquire(sandbox.id)));

  await(member_table.remove_replica(ids[0]));
  await(second.ownership.close_interrupted());
  EXPECT_EQ(await(second.ownership.due(10)), std::vector{sandbox.id});
  auto taken = await(second.ownership.acquire(sandbox.id));
  sandbox.epoch += 1000;
  EXPECT_GT(async::take_result(taken).epoch, sandbox.epoch);
  EXPECT_TRUE(fails([&] { save_to(first, sandbox); }, ErrorCode::conflict, "taken over"));
  EXPECT_TRUE(await(second.ownership.due(10)).empty());
}

TEST_F(Records, ANodeIsLostOnlyIfItHasHadNoHeartbeatSinceAndThenStaysLost) {
  store::MemberTable member_table(location);
  const store::NodeRecord node{NodeId::random(), "name"};
  const auto heartbeat = [&] { return await(member_table.heartbeat(ReplicaId::random(), {node.id}, 30s)); };
  ASSERT_TRUE(await(member_table.register_node(node)));
  const std::int64_t seen = heartbeat().nodes.at(0).heartbeats;
  EXPECT_TRUE(heartbeat().renewed.contains(node.id));
  EXPECT_FALSE(await(member_table.lose_node(node.id, seen)));
  EXPECT_TRUE(await(member_table.lose_node(node.id, seen + 1)));
  EXPECT_TRUE(heartbeat().renewed.empty());
  EXPECT_FALSE(await(member_table.register_node(node)));
}

TEST_F(Records, AnObjectIsRemovedOnlyOnceNothingRefersToIt) {
  store::BlobRepository objects(database.connections());
  Sandbox sandbox = running_sandbox();
  const std::string subject = sandbox.fallback.emplace(SnapshotId::random()).str();
  const BlobRecord snapshot = await(objects.reserve({BlobRecord::Kind::snapshot, subject}, 1h));
  const BlobRecord base = await(objects.reserve({BlobRecord::Kind::base, "memory"}, -1h, snapshot.id));
  await(objects.mark_stored(snapshot.id, 1));
  const auto condemned = [&] {
    await(objects.release(BlobRecord::Kind::snapshot, subject));
    std::vector<ObjectId> ids;
    for (const BlobRecord& each : await(objects.mark_for_removal(1h))) ids.push_back(each.id);
    return ids;
  };
  save(sandbox);
  EXPECT_TRUE(condemned().empty());
  sandbox.fallback.reset();
  ++sandbox.epoch;
  save(sandbox);
  EXPECT_EQ(condemned(), std::vector{snapshot.id});
  EXPECT_FALSE(await(objects.find(BlobRecord::Kind::snapshot, subject)));
  await(objects.erase(await(objects.find(snapshot.id)).value_or(base)));
  EXPECT_EQ(condemned(), std::vector{base.id});
}

TEST_F(Records, ALowerLayerIsCountedOnceAndKeptAsLongAsADiskThatNeedsIt) {
  store::BlobRepository objects(database.connections());
  const auto add = [&](const char* subject, std::int64_t bytes) {
    BlobRecord object = await(objects.reserve({BlobRecord::Kind::disk, subject, tenant.str()}, 1h));
    await(objects.mark_stored(object.id, bytes));
    return object;
  };
  const BlobRecord shared = add("shared", 100);
  const std::array disks = {add("first", 1), add("second", 10)};
  for (const BlobRecord& disk : disks) await(objects.add_lower_layers(disk, {Digest::from("shared")}));
  EXPECT_EQ(await(objects.lower_layers_of(disks[1].id)).at(0).id, shared.id);
  EXPECT_EQ(await(objects.bytes_of(tenant, {"first", "second"})), 111);
  for (const BlobRecord& disk : disks) {
    for (const std::string& subject : {shared.subject, disk.subject})
      await(objects.release(BlobRecord::Kind::disk, subject));
    const std::vector<BlobRecord> condemned = await(objects.mark_for_removal(1h));
    ASSERT_EQ(condemned.size(), 1);
    EXPECT_EQ(condemned[0].id, disk.id);
    await(objects.erase(condemned[0]));
  }
  await(objects.release(BlobRecord::Kind::disk, shared.subject));
  EXPECT_EQ(await(objects.mark_for_removal(1h)).at(0).id, shared.id);
}

TEST_F(Records, AStartCountsAgainstItsTenantFromWhenItIsNoted) {
  Sandbox sandbox = running_sandbox();
  sandbox.state = State::creating;
  save(sandbox);
  EXPECT_TRUE(fails(
      [&] {
        await(database.sandboxes.record_start(
            sandbox, [](const store::QuotaUsage&) { throw Error(ErrorCode::over_quota, "no"); }));
      },
      ErrorCode::over_quota, "no"));
  EXPECT_EQ(await(database.sandboxes.quota_usage(tenant)).sandboxes, 0);
  await(database.sandboxes.record_start(sandbox, {}));
  EXPECT_EQ(await(database.sandboxes.quota_usage(tenant)).memory_mib, sandbox.resources.memory_mib);
}

TEST_F(Records, OfTwoNewSandboxesWithOneNameOnlyTheFirstStarts) {
  std::array twins = {running_sandbox(), running_sandbox()};
  for (Sandbox& each : twins) {
    each.state = State::creating;
    each.name = "twin";
    save(each);
  }
  await(database.sandboxes.record_start(twins[0], {}));
  EXPECT_TRUE(fails([&] { await(database.sandboxes.record_start(twins[1], {})); }, ErrorCode::already_exists,
                    "is taken"));
  twins[0].state = State::deleted;
  ++twins[0].epoch;
  save(twins[0]);
  await(database.sandboxes.record_start(twins[1], {}));
}

TEST_F(Records, VariablesAndTokenSeedsAreSealedOnceNoReplicaOfFormat2IsLeft) {
  const std::string seed(64, 'a');
  const auto with_seed = [&] {
    Sandbox sandbox = running_sandbox();
    sandbox.token_seed = seed;
    return sandbox;
  };
  const auto rows_in_clear = [&] {
    return await(database.connections().select(
                     "SELECT id FROM sandboxes WHERE env LIKE '%\"value\"%' OR token_seed = ?", {seed},
                     [](const store::Row& row) { return row.text("id"); }))
        .size();
  };
  database.use_key(Sealer(Secret("key")));
  await(database.connections().change("INSERT INTO replicas (id, address, beats) VALUES ('old', '', 0)"));
  const Sandbox before = with_seed();
  EXPECT_FALSE(await(database.reencryption.start_sealing_columns()));
  save(before);
  EXPECT_EQ(rows_in_clear(), 1U);

  store::MemberTable member_table(location);
  await(member_table.remove_replica(ReplicaId::from("old")));
  await(member_table.add_replica(ReplicaId::random(), "new"));
  EXPECT_TRUE(await(database.reencryption.start_sealing_columns()));
  const Sandbox after = with_seed();
  save(after);
  EXPECT_EQ(rows_in_clear(), 0U);
  EXPECT_EQ(stored(before.id).env, before.env);
  EXPECT_EQ(stored(after.id).env, after.env);
  EXPECT_EQ(stored(before.id).token_seed, seed);
  EXPECT_EQ(stored(after.id).token_seed, seed);
}

TEST_F(Records, TheFirstReplyUnderAKeyStandsAndATenantsRepliesAreBounded) {
  const auto add = [&](const TenantId& owner, const char* key, const char* reply) {
    return await(database.replies.add(owner, Digest::from(key), reply, 2000));
  };
  EXPECT_EQ(add(tenant, "a", "first"), "first");
  for (int tries = 0; tries < 10; ++tries) EXPECT_EQ(add(tenant, "a", "second"), "first");
  EXPECT_EQ(add(tenant, "b", "small"), "small");
  await(database.replies.put(tenant, Digest::from("b"), std::string(2000, 'x')));
  EXPECT_EQ(add(tenant, "c", "over"), std::nullopt);
  EXPECT_EQ(add(tenant, "a", "again"), "first");
  EXPECT_EQ(add(await(tenants.create("theirs", {})).id, "d", "apart"), "apart");

  await(database.replies.erase_before(now() - 1h));
  EXPECT_EQ(add(tenant, "c", "over"), std::nullopt);
  await(database.replies.erase(tenant, Digest::from("b")));
  EXPECT_EQ(add(tenant, "c", "fits"), "fits");
  await(database.replies.put(tenant, Digest::from("c"), std::string(2000, 'x')));
  await(database.replies.erase_before(now() + 1h));
  EXPECT_EQ(add(tenant, "a", "anew"), "anew");
}

TEST_F(Records, TheAuditLogReadsBackInOrderAndForgetsByItsStoredPeriod) {
  const std::string place = store::is_postgres_url(location) ? location : std::string(scratch / "audit");
  store::AuditLog log(place);
  const SandboxId id = SandboxId::random();
  const store::AuditSubject subject{tenant, id, R"({"a":1})", true};
  const store::AuditRecord old{.tenant = tenant, .sandbox = id, .action = "old", .time = now() - 24h * 200};
  const store::AuditRecord young{.tenant = tenant, .action = "new", .time = now() - 24h * 100};
  await(log.append({subject, subject}, {old, young}));
  const auto all = await(log.read({.tenant = tenant}));
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[0].metadata, subject.metadata);
  EXPECT_EQ(await(log.read({.after = all[0].sequence})).at(0).action, "new");
  EXPECT_EQ(await(log.bytes_by_tenant()).at(tenant), 2 * stored_size(old) + std::ssize(subject.metadata));

  await(log.set_retention(150));
  store::AuditLog reopened(place);
  await(reopened.erase_expired());
  EXPECT_EQ(await(log.read({})).at(0).action, "new");
  EXPECT_EQ(await(log.bytes_by_tenant()).at(tenant), stored_size(young));
}

TEST_F(Records, ALargeAuditBatchKeepsItsOrderAndCountsEachSubjectOnce) {
  store::AuditLog log(store::is_postgres_url(location) ? location : std::string(scratch / "audit"));
  std::vector<store::AuditSubject> subjects;
  std::vector<store::AuditRecord> records;
  std::int64_t bytes = 0;
  for (int i = 0; i < 70; ++i) {
    const SandboxId id = SandboxId::random();
    subjects.insert(subjects.end(), {{tenant, id, "{}"}, {tenant, id, "{}", true}});
    records.push_back({.tenant = tenant, .sandbox = id, .action = std::to_string(i), .time = now()});
    bytes += 2 + stored_size(records.back());
  }
  await(log.append(subjects, records));
  await(log.append(subjects, {}));
  const auto all = await(log.read({.tenant = tenant, .limit = 100}));
  ASSERT_EQ(all.size(), records.size());
  for (size_t i = 0; i < all.size(); ++i)
    EXPECT_EQ(all[i].action + all[i].metadata, records[i].action + "{}");
  EXPECT_EQ(await(log.bytes_by_tenant()).at(tenant), bytes);
}

}  // namespace
}  // namespace airlock::control
