# promtool test rules config/monitoring/alerts.test.yaml
# Samples are a minute apart. Most cases list all that fires, so every other series in them is a near miss.
rule_files: [alerts.yaml]
tests:
  - name: down, but not for a restart
    interval: 1m
    input_series:
      - {series: 'up{job="moorline", instance="dead"}', values: 0x10}
      - {series: 'up{job="moorline", instance="restarted"}', values: 1x5 0x3 1}
      - {series: 'up{job="other"}', values: 0x30}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, name) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: [{labels: '{alertname="MoorlineDown", instance="dead"}', value: 1}]
      - {expr: *firing, eval_time: 25m, exp_samples: [{labels: '{alertname="MoorlineDown"}', value: 1}]}

  - name: no leader, but not for a standby or a change of leader
    interval: 1m
    input_series:
      - {series: 'up{job="moorline"}', values: 1x10}
      - {series: 'moorline_leader{instance="a", shard=""}', values: 1x3 0x7}
      - {series: 'moorline_leader{instance="b", shard=""}', values: 0x5 1x5}
      - {series: 'moorline_leader{instance="c", shard="east"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname, shard) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: [{labels: '{alertname="MoorlineNoLeader", shard="east"}', value: 1}]

  - name: failing, whatever the reason, but not briefly or while suspended
    interval: 1m
    input_series:
      - &up {series: 'up{job="moorline"}', values: 1x90}
      - {series: 'moorline_resource_state{kind="Kustomization", resource_namespace="shop", name="app", state="failed", reason="PlanFailed"}', values: 1x9 stale}
      - {series: 'moorline_resource_state{kind="Kustomization", resource_namespace="shop", name="app", state="failed", reason="ApplyFailed"}', values: _x10 1x10}
      - {series: 'moorline_resource_state{kind="Kustomization", name="brief", state="failed"}', values: _x5 1x15}
      - {series: 'moorline_resource_state{kind="Kustomization", name="off", state="suspended", lifecycle="Error"}', values: 1x20}
      - {series: 'moorline_resource_state{kind="GitRepository", name="repo", state="failed"}', values: 1x20}
      - {series: 'moorline_resource_state{kind="OCIRepository", name="blip", state="failed"}', values: 1x9 stale 1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="MoorlineResourceFailing", name="app"}', value: 1}
          - {labels: '{alertname="MoorlineSourceFailing", name="repo"}', value: 1}
    alert_rule_test:
      - alertname: MoorlineResourceFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Kustomization, resource_namespace: shop, name: app}
            exp_annotations:
              summary: Kustomization shop/app is failing
              description: For the error and its remedy, run `moorline why Kustomization/app -n shop`.

  - name: stalled, but not at the gate or behind one that is
    interval: 1m
    input_series:
      - *up
      - {series: 'moorline_resource_state{instance="a", name="slow", state="working", reason="Progressing"}', values: 1x70}
      - {series: 'moorline_resource_state{instance="a", name="gated", state="approval", reason="AwaitingApproval"}', values: 1x70}
      - {series: 'moorline_resource_state{instance="a", name="behind", state="held", reason="DependencyNotReady"}', values: 1x70}
      - {series: 'moorline_resource_state{instance="b", name="night", state="held", reason="WindowClosed"}', values: 1x70}
      - {series: 'moorline_resource_state{instance="b", name="refused", state="held", reason="PlanRejected"}', values: 1x70}
      - {series: 'moorline_resource_state{instance="b", name="behind", state="held", reason="DependencyNotReady"}', values: 1x70}
      - {series: 'moorline_resource_state{instance="c", name="typo", state="held", reason="DependencyNotReady"}', values: 1x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m, exp_samples: []}
      - expr: *firing
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="MoorlineResourceStalled", instance="a", name="slow"}', value: 1}
          - {labels: '{alertname="MoorlineResourceStalled", instance="c", name="typo"}', value: 1}

  - name: a plan that is a day old and waits for a person
    interval: 1m
    input_series:
      - *up
      - {series: 'moorline_pending_plan_age_seconds{name="old", reason="AwaitingApproval"}', values: 86400+60x10}
      - {series: 'moorline_pending_plan_age_seconds{name="young", reason="AwaitingApproval"}', values: 82800+60x10}
      - {series: 'moorline_pending_plan_age_seconds{name="weekend", reason="WindowClosed"}', values: 90000+60x10}
      - {series: 'moorline_pending_plan_age_seconds{name="off", reason="Suspended"}', values: 90000+60x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="MoorlinePlanWaiting", name="old"}', value: 1}]}

  - name: drift that stands, and repairs that go on
    interval: 1m
    input_series:
      - *up
      - {series: 'moorline_resource_drifted{name="left"}', values: 1x70}
      - {series: 'moorline_resource_drifted{name="undone"}', values: 1x55 stale}
      - {series: 'moorline_drift_corrections_total{name="fight"}', values: 1+1x70}
      - {series: 'moorline_drift_corrections_total{name="burst"}', values: 1x39 20x30}
      - {series: 'moorline_drift_corrections_total{name="seldom"}', values: 1+0.125x70}
      - {series: 'moorline_drift_corrections_total{name="off"}', values: 1+1x58 59x10}
      - {series: 'moorline_resource_state{name="off", state="suspended"}', values: _x59 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="MoorlineDriftStanding", name="left"}', value: 1}
          - {labels: '{alertname="MoorlineRepairsRepeating", name="fight"}', value: 1}

  - name: a queue that stays long
    interval: 1m
    input_series:
      - *up
      - {series: 'moorline_queue_depth{instance="long"}', values: 11x20}
      - {series: 'moorline_queue_depth{instance="short"}', values: 10x20}
      - {series: 'moorline_queue_depth{instance="draining"}', values: 500x10 0 500x8}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="MoorlineQueueBackingUp", instance="long"}', value: 1}]}

  - name: API errors, but not expected answers or one bad moment
    interval: 1m
    input_series:
      - *up
      - {series: 'moorline_api_requests_total{instance="sick", code="200", dry_run="false"}', values: 0+90x20}
      - {series: 'moorline_api_requests_total{instance="sick", code="503", dry_run="false"}', values: 0+10x20}
      - {series: 'moorline_api_requests_total{instance="cut-off", code="none", dry_run="false"}', values: 0+1x20}
      - {series: 'moorline_api_requests_total{instance="blip", code="500", dry_run="false"}', values: 1x16 9x3}
      - {series: 'moorline_api_requests_total{instance="well", code="404", dry_run="false"}', values: 0+50x20}
      - {series: 'moorline_api_requests_total{instance="well", code="409", dry_run="false"}', values: 0+50x20}
      - {series: 'moorline_api_requests_total{instance="well", code="500", dry_run="false"}', values: 0+4x20}
      - {series: 'moorline_api_requests_total{instance="well", code="422", dry_run="true"}', values: 0+50x20}
      - {series: 'moorline_api_requests_total{instance="well", code="500", dry_run="true"}', values: 0+50x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="MoorlineAPIErrors", instance="sick"}', value: 1}
          - {labels: '{alertname="MoorlineAPIErrors", instance="cut-off"}', value: 1}

  - name: a workload stuck in a transition, told once
    interval: 1m
    input_series:
      - *up
      - {series: 'moorline_workload_phase{name="stuck", phase="Resuming"}', values: 1x20}
      - {series: 'moorline_resource_state{name="stuck", state="failed", reason="TransitionFailed"}', values: 1x20}
      - {series: 'moorline_workload_phase{name="asleep", phase="Paused"}', values: 1x20}
      - {series: 'moorline_workload_phase{name="quick", phase="Scaling"}', values: _x10 1x10}
      - {series: 'moorline_workload_phase{name="off", phase="Pausing"}', values: 1x20}
      - {series: 'moorline_resource_state{name="off", state="suspended"}', values: 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="MoorlineWorkloadStuck", name="stuck"}', value: 1}]}
