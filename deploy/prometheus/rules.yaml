# Alerts for duckwatch serve health --object-metrics. Replicas report the same
# objects, so each rule leaves out the labels of the target. A problem has one
# series, however many objects it makes unhealthy.
groups:
  - name: duckwatch
    rules:
      - alert: DuckwatchObjectFailed
        expr: min by (group, kind, namespace, name, reason) (duckwatch_problem_since_seconds{duck="health", health="failed"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} has failed: {{ $labels.reason }}"
          description: "Run: duckwatch why {{ $labels.kind }}{{ with $labels.group }}.{{ . }}{{ end }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}"

      # The health, reason and cause are no labels of this alert, or a crash loop would resolve it at every turn.
      # What is malformed has the next alert.
      - alert: DuckwatchObjectUnhealthy
        expr: |
          time() - min by (group, kind, namespace, name) (
            duckwatch_problem_since_seconds{duck="health", health!="failed"} unless duckwatch_problem_since_seconds{health="unknown", reason=~"Invalid|Unreadable"}
          ) >= 15 * 60
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} has not been healthy for {{ humanizeDuration $value }}
            {{- with printf "duckwatch_problem_since_seconds{duck='health',group=%q,kind=%q,namespace=%q,name=%q}" $labels.group $labels.kind $labels.namespace $labels.name | query }},
            and {{ with first . | label "cause" }}its {{ . }} {{ end }}is {{ first . | label "health" }}{{ with first . | label "reason" }}: {{ . }}{{ end }}{{ end }}
          description: "Run: duckwatch why {{ $labels.kind }}{{ with $labels.group }}.{{ . }}{{ end }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}"

      # A duck that has no series for its objects still has their count.
      - alert: DuckwatchObjectMalformed
        expr: |
          min by (duck, group, kind, namespace, name) (duckwatch_unhealthy_object_since_seconds{health="unknown", reason=~"Invalid|Unreadable"})
          or on (duck, group, kind)
          max by (duck, group, kind) (duckwatch_objects{state="malformed"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ if $labels.name }}{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }}{{ else }}Some {{ $labels.kind }}{{ end }} does not fit the duck {{ $labels.duck }}"

      # Silence from the rules above means that all is well only while this one is silent too.
      - alert: DuckwatchBlindSpot
        expr: |
          label_replace(max by (group, kind) (duckwatch_kind_state{duck="health", state=~"syncing|stale|failed"}) > 0, "cause", "a kind cannot be read", "", "")
          or label_replace(min(duckwatch_duck_complete{duck="health"}) == 0 unless on () duckwatch_kind_state{duck="health", state=~"syncing|stale|failed"} > 0, "cause", "there may be more kinds", "", "")
          or label_replace(max(duckwatch_duck_restricted{duck="health"}) > 0, "cause", "Prometheus may not list every kind", "", "")
          or label_replace(max(duckwatch_unhealthy_objects_omitted{duck="health"}) > 0, "cause", "more objects are unhealthy than --max-object-metrics", "", "")
          or label_replace(count(count by (shard) (duckwatch_shards)) < max(duckwatch_shards), "cause", "a shard is not scraped", "", "")
          or label_replace(absent(sum(duckwatch_unhealthy_objects_omitted{duck="health"})), "cause", "no service with --object-metrics is scraped", "", "")
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Unhealthy objects may go unreported: {{ $labels.cause }}{{ with $labels.kind }} ({{ . }}){{ end }}"
