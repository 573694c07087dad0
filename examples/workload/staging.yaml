# Sleeps at night and at weekends, and by day whenever it has been idle for half an hour.
apiVersion: moorline.dev/v1
kind: ManagedWorkload
metadata:
  name: web
  namespace: shop
spec:
  target: {kind: Deployment, name: web}
  schedule: {sleep: "0 20 * * 1-5", wake: "30 7 * * 1-5", timeZone: Europe/Berlin}
  idlePolicy:
    gracePeriod: 30m
    autoResume: true
    signals:
      # Counted at the ingress, so that it goes on while the workload has no Pods.
      - promQL: sum(rate(nginx_ingress_controller_requests{ingress="web"}[5m])) == 0
