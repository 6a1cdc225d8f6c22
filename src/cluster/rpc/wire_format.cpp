#include "cluster/rpc/wire_format.h"

#include "crypto/digest.h"
#include "node/egress/egress_json.h"
#include "store/columns.h"

namespace airlock::cluster {
namespace {

using node::SnapshotContents;

template <class Kind>
std::string text_or_empty(const std::optional<Id<Kind>>& id) {
  return id ? id->str() : "";
}

wire::Owner owner_of(const std::optional<TenantId>& tenant, const std::optional<SandboxId>& sandbox,
                     const std::optional<KeyId>& creator) {
  wire::Owner owner;
  owner.set_tenant(text_or_empty(tenant));
  owner.set_sandbox(text_or_empty(sandbox));
  owner.set_creator(text_or_empty(creator));
  return owner;
}

std::string text_at(const json::value& value, const char* name) {
  return std::string(value.at(name).as_string());
}

std::vector<std::string> texts_at(const json::value& value, const char* name) {
  return json::value_to<std::vector<std::string>>(value.at(name));
}

json::object stage_json(const build::Stage& stage) {
  json::object object;
  if (const auto* from = std::get_if<build::FromRegistry>(&stage.from)) object = {{"image", from->reference}};
  if (const auto* from = std::get_if<build::FromUploads>(&stage.from))
    object = {{"config", from->config}, {"layers", json::value_from(from->layers)}};
  if (const auto* from = std::get_if<build::FromDisk>(&stage.from))
    object = {
        {"disk", from->disk.str()}, {"profile", store::to_json(from->profile)}, {"is_base", from->is_base}};
  if (const auto* from = std::get_if<build::FromStage>(&stage.from)) object = {{"stage", from->index}};
  json::array& steps = object["steps"].emplace_array();
  for (const build::Step& step : stage.steps) {
    steps.push_back(
        json::object{{"type", static_cast<int>(step.type)},
                     {"args", json::value_from(step.args)},
                     {"upload", step.upload},
                     {"from_stage", step.from_stage ? json::value(*step.from_stage) : json::value()},
                     {"force", step.force},
                     {"label", step.label},
                     {"options", json::value_from(step.options)}});
  }
  return object;
}

build::Stage stage_from(const json::value& value) {
  const json::object& object = value.as_object();
  build::Stage stage;
  if (object.contains("image")) stage.from = build::FromRegistry{text_at(value, "image")};
  if (object.contains("config"))
    stage.from = build::FromUploads{value.at("config"), texts_at(value, "layers")};
  if (object.contains("disk"))
    stage.from =
        build::FromDisk{Digest::from(text_at(value, "disk")), store::profile_from(value.at("profile")),
                        object.contains("is_base") && value.at("is_base").as_bool()};
  if (object.contains("stage")) stage.from = build::FromStage{value.at("stage").to_number<size_t>()};
  for (const json::value& step : value.at("steps").as_array()) {
    const json::value& from = step.at("from_stage");
    stage.steps.push_back({static_cast<build::Step::Type>(step.at("type").as_int64()), texts_at(step, "args"),
                           text_at(step, "upload"),
                           from.is_null() ? std::nullopt : std::optional(from.to_number<size_t>()),
                           step.at("force").as_bool(), text_at(step, "label")});
    if (const json::value* options = step.as_object().if_contains("options"))
      stage.steps.back().options = json::value_to<Variables>(*options);
  }
  return stage;
}

// A node of release 0.1.0 would ignore these parts of a plan, and build something else.
bool needs_extended_plan(const build::Plan& plan) {
  const auto is_extended = [](const build::Step& step) {
    return !step.options.empty() || step.type == build::Step::Type::mount;
  };
  return !plan.secrets.empty() || std::ranges::any_of(plan.stages, [&](const build::Stage& stage) {
    return std::ranges::any_of(stage.steps, is_extended);
  });
}

}  // namespace

wire::Size to_wire(const Resources& size) {
  wire::Size message;
  message.set_cpus(size.cpus);
  message.set_memory_mib(size.memory_mib);
  message.set_disk_mib(size.disk_mib);
  return message;
}

Resources from_wire(const wire::Size& size) { return {size.cpus(), size.memory_mib(), size.disk_mib()}; }

wire::VmConfig to_wire(const node::VmConfig& vm_config) {
  wire::VmConfig message;
  message.set_tenant(vm_config.tenant.str());
  message.set_disk(vm_config.disk.str());
  message.set_profile(serialize(store::to_json(vm_config.profile)));
  *message.mutable_size() = to_wire(vm_config.resources);
  return message;
}

node::VmConfig from_wire(const wire::VmConfig& vm_config) {
  return {TenantId::from(vm_config.tenant()), Digest::from(vm_config.disk()),
          store::profile_from(json::parse(vm_config.profile())), from_wire(vm_config.size())};
}

std::string key_of(const node::VmConfig& vm_config) {
  return digest_of(to_wire(vm_config).SerializeAsString()).str();
}

wire::Egress to_wire(const node::EgressSpec& spec) {
  wire::Egress message;
  message.set_policy(spec.policy.reveal());
  for (const node::EgressSecret& secret : spec.secrets) {
    wire::Egress::Secret& added = *message.add_secrets();
    added.set_name(secret.name);
    added.set_value(secret.value.reveal());
    added.mutable_hosts()->Add(secret.hosts.begin(), secret.hosts.end());
  }
  *message.mutable_owner() = owner_of(spec.tenant, spec.sandbox, spec.creator);
  return message;
}

node::EgressSpec from_wire(const wire::Egress& egress) {
  const wire::Owner& owner = egress.owner();
  node::EgressSpec spec{Secret(egress.policy()),
                        {},
                        TenantId::parse(owner.tenant()),
                        SandboxId::parse(owner.sandbox()),
                        KeyId::parse(owner.creator())};
  for (const wire::Egress::Secret& secret : egress.secrets())
    spec.secrets.push_back(
        {secret.name(), Secret(secret.value()), {secret.hosts().begin(), secret.hosts().end()}});
  return spec;
}

WireMounts to_wire(const VolumeMounts& mounts) {
  WireMounts messages;
  for (const VolumeMount& mount : mounts) {
    wire::VolumeMount& message = *messages.Add();
    message.set_id(mount.id.str());
    message.set_name(mount.name);
    message.set_path(mount.path);
    message.set_read_only(mount.read_only);
  }
  return messages;
}

VolumeMounts from_wire(const WireMounts& mounts) {
  VolumeMounts result;
  for (const wire::VolumeMount& mount : mounts)
    result.push_back({VolumeId::from(mount.id()), mount.name(), mount.path(), mount.read_only()});
  return result;
}

wire::Create to_wire(const node::SandboxSpec& spec) {
  wire::Create message;
  *message.mutable_vm_config() = to_wire(spec.vm_config);
  for (const auto& [name, value] : spec.env) {
    wire::Pair& pair = *message.add_env();
    pair.set_name(name);
    pair.set_value(value);
  }
  *message.mutable_egress() = to_wire(spec.egress);
  if (spec.origin) {
    message.set_origin(spec.origin->id.str());
    message.set_with_memory(spec.origin->contents == SnapshotContents::disk_and_memory);
    message.set_origin_label(spec.origin->label);
  }
  message.set_egress_log(egress_log_text(spec.egress_log));
  message.set_egress_log_may_lack_records(spec.egress_log_state == node::LogState::may_lack_records);
  message.set_worth_pooling(spec.worth_pooling);
  *message.mutable_volumes() = to_wire(spec.volumes);
  return message;
}

node::SandboxSpec from_wire(const SandboxId& id, const wire::Create& create) {
  node::SandboxSpec spec{.id = id,
                         .vm_config = from_wire(create.vm_config()),
                         .egress = from_wire(create.egress()),
                         .egress_log = egress_log_from(create.egress_log()),
                         .egress_log_state = node::LogState{create.egress_log_may_lack_records()},
                         .worth_pooling = create.worth_pooling(),
                         .volumes = from_wire(create.volumes())};
  for (const wire::Pair& pair : create.env()) spec.env[pair.name()] = pair.value();
  if (const auto origin = SnapshotId::parse(create.origin()))
    spec.origin = {*origin, SnapshotContents{create.with_memory()}, create.origin_label()};
  return spec;
}

wire::Capture to_wire(const node::CaptureSpec& spec) {
  wire::Capture message;
  message.set_id(spec.id.str());
  message.set_with_memory(spec.contents == SnapshotContents::disk_and_memory);
  message.set_durable(spec.durability == node::Durability::durable);
  message.set_keep_running(spec.keep_running);
  message.set_require_sync(spec.require_sync);
  return message;
}

node::CaptureSpec from_wire(const wire::Capture& capture) {
  return {SnapshotId::from(capture.id()), SnapshotContents{capture.with_memory()},
          node::Durability{capture.durable()}, capture.keep_running(), capture.require_sync()};
}

wire::Status::Decision to_wire(const node::EgressDecision& decision) {
  wire::Status::Decision message;
  *message.mutable_owner() = owner_of(decision.tenant, decision.sandbox, decision.creator);
  message.set_record(egress_log_text({decision.record}));
  message.set_lost(decision.lost);
  return message;
}

node::EgressDecision from_wire(const wire::Status::Decision& decision) {
  const wire::Owner& owner = decision.owner();
  return {TenantId::from(owner.tenant()), SandboxId::parse(owner.sandbox()),
          egress_log_from(decision.record()).at(0), decision.lost(), KeyId::parse(owner.creator())};
}

blob::BundleAddress from_wire(const wire::Bundle& bundle) {
  return {bundle.store(), ObjectId::from(bundle.id()), Secret(bundle.key())};
}

std::string egress_log_text(const std::vector<node::EgressRecord>& records) {
  return serialize(node::to_json(records));
}

std::vector<node::EgressRecord> egress_log_from(const std::string& text) {
  return node::egress_records_from(json::parse(text));
}

std::string plan_text(const build::Plan& plan) {
  json::array stages;
  for (const build::Stage& stage : plan.stages) stages.push_back(stage_json(stage));
  json::object logins;
  for (const auto& [registry, login] : plan.logins)
    logins[registry] = {{"username", login.username}, {"password", login.password.reveal()}};
  json::array secrets;
  for (const node::EgressSecret& each : plan.secrets) {
    secrets.push_back(json::object{
        {"name", each.name}, {"value", each.value.reveal()}, {"hosts", json::value_from(each.hosts)}});
  }
  return serialize(json::object{{"dockerfile", plan.dialect == build::Dialect::dockerfile},
                                {needs_extended_plan(plan) ? "extended_stages" : "stages", std::move(stages)},
                                {"secrets", std::move(secrets)},
                                {"logins", std::move(logins)},
                                {"policy", plan.policy},
                                {"force", plan.force},
                                {"start", plan.start},
                                {"ready", plan.ready},
                                {"warm", plan.warm},
                                {"interpreter", plan.interpreter}});
}

build::Plan plan_from(const std::string& text) {
  const json::value value = json::parse(text, {}, {.max_depth = 64});
  build::Plan plan{.dialect = build::Dialect{value.at("dockerfile").as_bool()},
                   .policy = value.at("policy").as_object(),
                   .force = value.at("force").as_bool(),
                   .start = text_at(value, "start"),
                   .ready = text_at(value, "ready"),
                   .warm = text_at(value, "warm"),
                   .interpreter = value.at("interpreter").as_bool()};
  const bool is_extended = value.as_object().contains("extended_stages");
  for (const json::value& stage : value.at(is_extended ? "extended_stages" : "stages").as_array())
    plan.stages.push_back(stage_from(stage));
  if (is_extended) {
    for (const json::value& each : value.at("secrets").as_array())
      plan.secrets.push_back(
          {text_at(each, "name"), Secret(text_at(each, "value")), texts_at(each, "hosts")});
  }
  for (const auto& login : value.at("logins").as_object())
    plan.logins[login.key()] = {text_at(login.value(), "username"),
                                Secret(text_at(login.value(), "password"))};
  return plan;
}

wire::TenantBytes to_wire(const node::TenantBytes& bytes) {
  wire::TenantBytes message;
  for (const auto& [tenant, count] : bytes) (*message.mutable_bytes())[tenant.str()] = count;
  return message;
}

node::TenantBytes from_wire(const wire::TenantBytes& bytes) {
  node::TenantBytes read;
  for (const auto& [tenant, count] : bytes.bytes()) {
    if (const auto id = TenantId::parse(tenant)) read[*id] = count;
  }
  return read;
}

google::protobuf::RepeatedPtrField<wire::Pair> to_wire(const http::Headers& headers) {
  google::protobuf::RepeatedPtrField<wire::Pair> pairs;
  for (const auto& [name, value] : headers) {
    wire::Pair& pair = *pairs.Add();
    pair.set_name(name);
    pair.set_value(value);
  }
  return pairs;
}

http::Headers from_wire(const google::protobuf::RepeatedPtrField<wire::Pair>& pairs) {
  http::Headers headers;
  for (const wire::Pair& pair : pairs) headers.add(pair.name(), pair.value());
  return headers;
}

}  // namespace airlock::cluster
