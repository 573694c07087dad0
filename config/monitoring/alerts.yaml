# Prometheus alerts for moorline; see docs/metrics.md. MoorlineDown expects the scrape job to be named "moorline".
# Labels that change while a problem lasts are dropped, since a change would start `for` again.
groups:
  - name: moorline
    rules:
      - alert: MoorlineDown
        expr: up{job="moorline"} == 0 or absent(up{job="moorline"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: moorline cannot be scraped
          description: >-
            Commits may not be applied nor workloads resumed, and its other alerts are blind. Check that it runs, its log,
            and that Prometheus can reach its --listen address.

      - alert: MoorlineNoLeader
        expr: max without (instance, pod) (moorline_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No moorline leads{{ with $labels.shard }} the shard {{ . }}{{ end }}"
          description: >-
            Nothing is applied or repaired. Read the replicas' logs, and `kubectl -n moorline-system get leases`.

      # Sources, and workloads in a transition, have alerts of their own.
      - alert: MoorlineResourceFailing
        expr: |
          max without (state, lifecycle, reason) (moorline_resource_state{state="failed", kind!~".+Repository"})
          unless ignoring (phase) moorline_workload_phase{phase=~"Scaling|Pausing|Resuming|Destroying"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} is failing"
          description: >-
            For the error and its remedy, run `moorline why {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.resource_namespace }}`.

      - alert: MoorlineSourceFailing
        expr: max without (state, lifecycle, reason) (moorline_resource_state{state="failed", kind=~".+Repository"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} cannot be fetched"
          description: >-
            Nothing new arrives from it. Run `moorline why {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.resource_namespace }}`,
            and check its address, reference and credentials.

      # A wait for another resource counts only while the daemon has none that could explain it.
      - alert: MoorlineResourceStalled
        expr: |
          max without (state, lifecycle, reason) (
            moorline_resource_state{state=~"working|held", reason!~"WindowClosed|PlanRejected"}
            unless (
              moorline_resource_state{reason=~"DependencyNotReady|ArtifactNotReady|DeletionBlocked"}
              and on (job, instance) (
                moorline_resource_state{state=~"approval|failed|drifted|suspended"}
                or moorline_resource_state{reason=~"WindowClosed|PlanRejected"}
              )
            )
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} is not getting ready"
          description: >-
            To see what it waits for, run `moorline why {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.resource_namespace }}`.

      - alert: MoorlinePlanWaiting
        expr: max without (reason) (moorline_pending_plan_age_seconds{reason="AwaitingApproval"}) > 24 * 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "A plan for {{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} has waited for over a day"
          description: >-
            Read it with `moorline diff {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.resource_namespace }}`, then approve or reject it.

      - alert: MoorlineDriftStanding
        expr: moorline_resource_drifted == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} has drift that is not repaired"
          description: >-
            See it with `moorline diff {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.resource_namespace }}`, then commit the change or undo it.

      - alert: MoorlineRepairsRepeating
        expr: |
          increase(moorline_drift_corrections_total[30m]) > 5
          and increase(moorline_drift_corrections_total[10m]) > 0
          unless ignoring (state, lifecycle, reason) moorline_resource_state{state="suspended"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} is repaired again and again"
          description: >-
            Something else writes what Git sets. `kubectl events -n {{ $labels.resource_namespace }} --for {{ $labels.kind }}.moorline.dev/{{ $labels.name }}`
            names the fields. Stop the other writer, or leave the fields to it.

      - alert: MoorlineQueueBackingUp
        expr: moorline_queue_depth > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} resources queue for their passes"
          description: >-
            Passes fall due faster than they end. Look for slow ones with `moorline get -A` and in
            moorline_reconcile_duration_seconds, and lengthen short intervals.

      # Other 4xx codes, and whatever a dry run is told, are answers about one object; its resource reports them.
      - alert: MoorlineAPIErrors
        expr: |
          sum without (method, code, dry_run) (rate(moorline_api_requests_total{dry_run="false", code=~"5..|401|429|none"}[5m]))
          / sum without (method, code, dry_run) (rate(moorline_api_requests_total{dry_run="false"}[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server fails over 5% of moorline's requests
          description: >-
            See the codes in moorline_api_requests_total. 401: the daemon's credentials, or a caller's, are refused. 429: it is
            throttled. 5xx or none: check the API server, its admission webhooks and the network.

      - alert: MoorlineWorkloadStuck
        expr: |
          moorline_workload_phase{phase=~"Scaling|Pausing|Resuming|Destroying"}
          unless ignoring (phase, state, lifecycle, reason) moorline_resource_state{state=~"suspended|approval|held"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "ManagedWorkload {{ $labels.resource_namespace }}/{{ $labels.name }} is stuck in {{ $labels.phase }}"
          description: >-
            Run `moorline why mw/{{ $labels.name }} -n {{ $labels.resource_namespace }}`, and look at its target's Pods.
