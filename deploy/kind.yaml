# Values for a trial on Kind: one replica, and emulated sandboxes on every Kind node. Set `blobs` too.
image:
  pullPolicy: Never
secrets:
  s3: airlock-s3
api:
  replicas: 1
  # Its pods are on one machine.
  allowPlainHttp: true
  resources:
    requests: {cpu: 100m, memory: 128Mi}
node:
  vmm: qemu
  args: [--pool=1]
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  drainSeconds: 120
  pools:
    default:
      nodeSelector: null
