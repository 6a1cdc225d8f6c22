// The fields of the native API's objects that the pages read.

export interface Resources {
  vcpu: number;
  memory_mib: number;
  disk_mib: number;
}

export interface Sandbox {
  id: string;
  name: string | null;
  state: string;
  stop_reason: string | null;
  writes_held: "disk_full" | "storage_quota" | null;
  template: string;
  runtime: string;
  resources: Resources;
  volumes: { name: string; path: string; read_only: boolean }[];
  metadata: Record<string, string | number | boolean>;
  expires_at: string | null;
  kept_until: string | null;
  created_at: string;
  node_id: string;
  usage?: Reading | null;
}

export interface Process {
  process_id: string;
  pid: number;
  command: string[];
  state: "running" | "exited";
  detached: boolean;
  terminal: boolean;
  output_bytes?: number;
  user: string | null;
  exit_code?: number;
  started_at?: string;
}

export interface Reading {
  time: string;
  cpu_percent: number;
  memory_used_bytes: number;
  memory_total_bytes: number;
  disk_used_bytes: number;
  disk_total_bytes: number;
}

export interface Decision {
  sequence: number;
  time: string;
  kind: string;
  allowed: boolean;
  host: string;
  port?: number;
  method?: string;
  path?: string;
  reason?: string;
  why?: string;
}

export interface Template {
  name: string;
  tags: string[];
  resources: Resources;
  public: boolean;
  updated_at: string;
}

export interface Snapshot {
  id: string;
  name: string | null;
  sandbox_id: string;
  sandbox_name: string | null;
  memory: boolean;
  rolling: boolean;
  resources: Resources;
  created_at: string;
}

export interface Volume {
  name: string;
  is_snapshot: boolean;
  size_mib: number;
  stored_bytes: number;
  sandboxes: Pick<Sandbox, "id" | "name">[];
  created_at: string;
}

export interface Page<T> {
  data: T[];
  next_cursor?: string | null;
  total?: number;
  counts?: Record<string, number>;
  truncated?: boolean;
}

export interface RuleTable {
  host: string;
  ports?: number[];
  methods?: string[];
  paths?: string[];
  mode?: string;
  require_credential?: boolean;
  until?: string;
}

export type Rule = string | RuleTable;

export interface Policy {
  default?: "deny" | "ask" | "allow" | null;
  ask_timeout?: string | null;
  precedence?: "deny" | "allow" | null;
  allow?: Rule[];
  deny?: Rule[];
  secrets?: { env: string; name: string; hosts?: string[] }[];
  headers?: { host: string; set: Record<string, string> }[];
  proxy?: { address: string } | null;
}

export interface Offer {
  rule: Rule;
  opens: string;
}

export interface Traffic {
  id: string;
  sandbox_id: string;
  sandbox_name: string | null;
  host: string;
  port: number | null;
  method: string | null;
  path: string | null;
  offers: Offer[];
}

export interface Blocked extends Traffic {
  count: number;
  last_sequence: number;
  last_time: string;
  reason: string;
  why: string;
}

export interface Question extends Traffic {
  websocket: boolean;
  expires_at: string;
}

export interface Relative {
  kind: "sandbox" | "snapshot";
  id: string;
  name: string | null;
  state?: string | null;
  created_at: string;
  parent_id: string | null;
}

export interface FileEntry {
  path: string;
  type: "file" | "directory" | "symlink" | "other";
  size: number;
  mode: string;
  owner: string;
  modified_at: string;
  link_target: string | null;
}

export interface LogLine {
  sequence: number;
  time: string;
  level: string;
  message: string;
  source?: string;
  fields?: Record<string, string>;
}

export interface Build {
  id: string;
  template: string;
  tags: string[];
  state: "waiting" | "building" | "ready" | "error";
  error: string | null;
  created_at: string;
}

export interface Secret {
  kind: string;
  name: string;
  version: number;
  hosts: string[];
  updated_at: string;
}

export interface Key {
  id: string;
  name: string;
  role: "member" | "admin" | "read_only";
  tenant: string;
  created_at: string;
  expires_at: string | null;
  expired: boolean;
}

export interface Tenant {
  name: string;
  quota: Record<string, number | null | undefined>;
  usage: Record<string, number | undefined>;
}

export interface ClusterNode {
  id: string;
  name: string;
  region: string | null;
  runtime: string;
  state: "ready" | "draining" | "unreachable";
  memory_mib: number;
  used_mib: number;
  sandboxes: number;
}

export interface AuditRecord {
  sequence: number;
  time: string;
  action: string;
  tenant: string;
  key_name: string | null;
  sandbox_id: string | null;
  details: Record<string, unknown>;
  error: string | null;
}

export interface Caller {
  key: Key;
  tenant: Tenant;
}
