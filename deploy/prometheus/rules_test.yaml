# promtool test rules deploy/prometheus/rules_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a failed object is named once, whatever the replicas and ducks
    interval: 1m
    input_series:
      - {series: 'duckwatch_problem_since_seconds{instance="a",duck="health",group="batch",kind="Job",namespace="shop",name="migrate",health="failed",reason="BackoffLimitExceeded"}', values: 0+0x20}
      - {series: 'duckwatch_problem_since_seconds{instance="b",duck="health",group="batch",kind="Job",namespace="shop",name="migrate",health="failed",reason="BackoffLimitExceeded"}', values: 0+0x20}
      - {series: 'duckwatch_problem_since_seconds{instance="b",duck="conditions",group="batch",kind="Job",namespace="shop",name="migrate",health="failed",reason="Other"}', values: 0+0x20}
    alert_rule_test:
      - eval_time: 0m
        alertname: DuckwatchObjectFailed
        exp_alerts:
          - exp_labels: {severity: critical, group: batch, kind: Job, namespace: shop, name: migrate, reason: BackoffLimitExceeded}
            exp_annotations:
              summary: "Job shop/migrate has failed: BackoffLimitExceeded"
              description: "Run: duckwatch why Job.batch/migrate -n shop"
      - {eval_time: 20m, alertname: DuckwatchObjectUnhealthy}

  - name: an object that flaps is unhealthy after 15 minutes, and a malformed one never
    interval: 1m
    input_series:
      - {series: 'duckwatch_problem_since_seconds{duck="health",kind="Pod",namespace="shop",name="web",health="progressing",reason="ContainersNotReady"}', values: 60+0x9 stale}
      - {series: 'duckwatch_problem_since_seconds{duck="health",kind="Pod",namespace="shop",name="web",health="degraded",reason="CrashLoopBackOff"}', values: _x10 60+0x7 stale}
      - {series: 'duckwatch_problem_since_seconds{duck="health",group="a.example",kind="Kiln",namespace="shop",name="bad",health="unknown",reason="Unreadable"}', values: 0+0x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: DuckwatchObjectUnhealthy}
      - eval_time: 16m
        alertname: DuckwatchObjectUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, kind: Pod, namespace: shop, name: web}
            exp_annotations:
              summary: "Pod shop/web has not been healthy for 15m 0s, and is degraded: CrashLoopBackOff"
              description: "Run: duckwatch why Pod/web -n shop"
      - {eval_time: 16m, alertname: DuckwatchObjectFailed}
      - {eval_time: 19m, alertname: DuckwatchObjectUnhealthy}

  - name: an owner's alert names the cause, and the objects under it raise none
    interval: 1m
    input_series:
      - {series: 'duckwatch_problem_since_seconds{duck="health",group="apps",kind="Deployment",namespace="shop",name="web",health="degraded",reason="ImagePullBackOff",cause="Pod/web-1"}', values: 0+0x20}
      - {series: 'duckwatch_unhealthy_object_since_seconds{duck="health",kind="Pod",namespace="shop",name="web-1",health="degraded",reason="ImagePullBackOff"}', values: 0+0x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: DuckwatchObjectUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, group: apps, kind: Deployment, namespace: shop, name: web}
            exp_annotations:
              summary: "Deployment shop/web has not been healthy for 15m 0s, and its Pod/web-1 is degraded: ImagePullBackOff"
              description: "Run: duckwatch why Deployment.apps/web -n shop"

  - name: a malformed object is named if it has a series
    interval: 1m
    input_series:
      - {series: 'duckwatch_unhealthy_object_since_seconds{duck="conditions",group="a.example",kind="Kiln",namespace="shop",name="bad",health="unknown",reason="Invalid"}', values: 0+0x5}
      - {series: 'duckwatch_objects{duck="conditions",group="a.example",kind="Kiln",state="malformed"}', values: 1+0x5}
      - {series: 'duckwatch_objects{duck="addressable",group="a.example",kind="Broker",state="malformed"}', values: 2+0x5}
      - {series: 'duckwatch_objects{duck="addressable",group="a.example",kind="Channel",state="malformed"}', values: 0+0x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: DuckwatchObjectMalformed
        exp_alerts:
          - exp_labels: {severity: warning, duck: conditions, group: a.example, kind: Kiln, namespace: shop, name: bad}
            exp_annotations: {summary: Kiln shop/bad does not fit the duck conditions}
          - exp_labels: {severity: warning, duck: addressable, group: a.example, kind: Broker}
            exp_annotations: {summary: Some Broker does not fit the duck addressable}

  - name: each blind spot in turn, after ten minutes without one
    interval: 5m
    input_series:
      - {series: 'duckwatch_kind_state{duck="health",group="a.example",kind="Kiln",state="failed"}', values: 0 0 1 1 0 0 0 0 0 0}
      - {series: 'duckwatch_duck_complete{duck="health"}', values: 1 1 0 0 0 0 1 1 1 1}
      - {series: 'duckwatch_duck_restricted{duck="health"}', values: 0 0 0 0 0 0 1 1 0 0}
      - {series: 'duckwatch_unhealthy_objects_omitted{duck="health"}', values: 0 0 0 0 0 0 0 0 7 7 stale}
    alert_rule_test:
      - {eval_time: 5m, alertname: DuckwatchBlindSpot}
      - {eval_time: 14m, alertname: DuckwatchBlindSpot}
      - eval_time: 15m
        alertname: DuckwatchBlindSpot
        exp_alerts:
          - exp_labels: {severity: warning, cause: a kind cannot be read, group: a.example, kind: Kiln}
            exp_annotations: {summary: "Unhealthy objects may go unreported: a kind cannot be read (Kiln)"}
      - eval_time: 25m
        alertname: DuckwatchBlindSpot
        exp_alerts:
          - exp_labels: {severity: warning, cause: there may be more kinds}
            exp_annotations: {summary: "Unhealthy objects may go unreported: there may be more kinds"}
      - eval_time: 35m
        alertname: DuckwatchBlindSpot
        exp_alerts:
          - exp_labels: {severity: warning, cause: Prometheus may not list every kind}
            exp_annotations: {summary: "Unhealthy objects may go unreported: Prometheus may not list every kind"}
      - eval_time: 45m
        alertname: DuckwatchBlindSpot
        exp_alerts:
          - exp_labels: {severity: warning, cause: more objects are unhealthy than --max-object-metrics}
            exp_annotations: {summary: "Unhealthy objects may go unreported: more objects are unhealthy than --max-object-metrics"}
      - eval_time: 55m
        alertname: DuckwatchBlindSpot
        exp_alerts:
          - exp_labels: {severity: warning, cause: no service with --object-metrics is scraped}
            exp_annotations: {summary: "Unhealthy objects may go unreported: no service with --object-metrics is scraped"}

  - name: a shard goes away
    interval: 5m
    input_series:
      - {series: 'duckwatch_unhealthy_objects_omitted{duck="health"}', values: 0x4}
      - {series: 'duckwatch_shards{shard="0"}', values: 2x4}
      - {series: 'duckwatch_shards{shard="1"}', values: 2 2 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: DuckwatchBlindSpot}
      - eval_time: 15m
        alertname: DuckwatchBlindSpot
        exp_alerts:
          - exp_labels: {severity: warning, cause: a shard is not scraped}
            exp_annotations: {summary: "Unhealthy objects may go unreported: a shard is not scraped"}
