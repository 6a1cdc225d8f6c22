# Values for EKS. Replace each name in capitals.
image:
  name: ACCOUNT.dkr.ecr.REGION.amazonaws.com/airlock:TAG
blobs: s3://BUCKET/airlock?region=REGION
domain: sandboxes.example.com
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/airlock
api:
  autoscaling:
    enabled: true
ingress:
  enabled: true
  className: alb
  annotations:
    alb.ingress.kubernetes.io/scheme: internal
    alb.ingress.kubernetes.io/target-type: ip
    alb.ingress.kubernetes.io/listen-ports: '[{"HTTPS": 443}]'
    alb.ingress.kubernetes.io/certificate-arn: CERTIFICATE
    alb.ingress.kubernetes.io/healthcheck-path: /readyz
    # Below the 15 minutes for which a replica keeps an idle connection.
    alb.ingress.kubernetes.io/load-balancer-attributes: idle_timeout.timeout_seconds=840
