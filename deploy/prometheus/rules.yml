# A train's or a vehicle's series move from worker to worker with their partition. So the rules
# drop `instance`, and `keep_firing_for` carries an alert across the handover.
groups:
  - name: railcast-wheels
    rules:
      - alert: RailcastWheelBreach
        expr: max by (train) (railcast_wheel_alerts_firing{kind="breach"}) > 0
        keep_firing_for: 5m
        labels: { team: depot, severity: critical }
        annotations:
          summary: Train {{ $labels.train }} has a wheel past a limit
          description: "Limits passed: {{ $value }}."
          runbook_url: docs/runbook.md#railcastwheelbreach

      - alert: RailcastWheelBreachPredicted
        expr: max by (train, severity) (railcast_wheel_alerts_firing{kind="predicted_breach"}) > 0
        keep_firing_for: 5m
        labels: { team: depot }  # the severity is the engine's, and rises as the date nears
        annotations:
          summary: Train {{ $labels.train }} has a wheel that will pass a limit
          description: "Predicted breaches: {{ $value }}."
          runbook_url: docs/runbook.md#railcastwheelbreachpredicted

      - alert: RailcastWheelSuspect
        expr: |
          max by (train, kind, severity) (
            railcast_wheel_alerts_firing{kind!~"breach|predicted_breach"}
          ) > 0
        keep_firing_for: 5m
        labels: { team: depot }
        annotations:
          summary: Train {{ $labels.train }} has a wheel to look at
          description: "Alerts of kind {{ $labels.kind }}: {{ $value }}."
          runbook_url: docs/runbook.md#railcastwheelsuspect

      - alert: RailcastTrainUnmeasured
        expr: (time() - max by (train) (railcast_train_last_measured_timestamp_seconds)) / 86400 > 45
        keep_firing_for: 5m
        labels: { team: depot, severity: warning }
        annotations:
          summary: Train {{ $labels.train }} is overdue for measuring
          description: Its newest reading is {{ printf "%.0f" $value }} days old.
          runbook_url: docs/runbook.md#railcasttrainunmeasured

  - name: railcast-ride
    rules:
      # The time of the last alert misses no peak between scrapes, not even one before the first.
      - alert: RailcastComfortExceeded
        expr: |
          time() - max by (vehicle, severity) (
            railcast_vehicle_last_alert_timestamp_seconds{kind=~"acceleration|comfort", severity!="info"}
          ) < 900
        labels: { team: track }
        annotations:
          summary: Vehicle {{ $labels.vehicle }} has found a bad ride
          description: The last exceedance was {{ $value | humanizeDuration }} ago.
          runbook_url: docs/runbook.md#railcastcomfortexceeded

      - alert: RailcastVehicleSilent
        expr: |
          time() - max by (vehicle) (railcast_vehicle_last_seen_timestamp_seconds) > 900
          and on (vehicle) railcast_vehicle_running == 1
        keep_firing_for: 1m
        labels: { team: vehicles, severity: warning }
        annotations:
          summary: Vehicle {{ $labels.vehicle }} fell silent in mid-run
          description: Nothing has come from it for {{ $value | humanizeDuration }}.
          runbook_url: docs/runbook.md#railcastvehiclesilent

      - alert: RailcastDrift
        expr: |
          time() - max by (vehicle, kind) (
            railcast_vehicle_last_alert_timestamp_seconds{kind=~"sensor|suspension|drift"}
          ) < 3600
        labels: { team: vehicles, severity: warning }
        annotations:
          summary: The results from vehicle {{ $labels.vehicle }} are in doubt
          description: It raised a {{ $labels.kind }} alert {{ $value | humanizeDuration }} ago.
          runbook_url: docs/runbook.md#railcastdrift

  - name: railcast-workers
    rules:
      - alert: RailcastWorkerAbsent
        expr: absent(railcast_ready{job="railcast"} == 1)
        for: 2m
        labels: { team: operations, severity: critical }
        annotations:
          summary: No worker is ready
          description: Nothing is being assessed, so the lack of other alerts means nothing.
          runbook_url: docs/runbook.md#railcastworkerabsent

      - alert: RailcastWorkerDown
        expr: up{job="railcast"} == 0
        for: 2m
        labels: { team: operations, severity: warning }
        annotations:
          summary: Worker {{ $labels.instance }} does not answer
          description: If it still holds partitions, their alerts do not reach Prometheus.
          runbook_url: docs/runbook.md#railcastworkerdown

      - alert: RailcastWorkerStalled
        expr: time() - railcast_last_progress_timestamp_seconds{job="railcast"} > 60
        for: 1m
        labels: { team: operations, severity: critical }
        annotations:
          summary: Worker {{ $labels.instance }} is running but makes no progress
          description: It last did {{ $value | humanizeDuration }} ago.
          runbook_url: docs/runbook.md#railcastworkerstalled

      - alert: RailcastFallingBehind
        expr: |
          sum by (stream) (railcast_lag_messages) > 1000
          and sum by (stream) (railcast_lag_messages) >= sum by (stream) (railcast_lag_messages offset 5m)
        for: 10m
        labels: { team: operations, severity: warning }
        annotations:
          summary: The workers do not keep up with the {{ $labels.stream }}
          description: "Messages waiting: {{ $value }}, and not falling."
          runbook_url: docs/runbook.md#railcastfallingbehind

      - alert: RailcastInputRejected
        expr: time() - max by (cause) (railcast_last_rejection_timestamp_seconds) < 900
        labels: { team: operations, severity: warning }
        annotations:
          summary: Input is being rejected
          description: "The cause: {{ $labels.cause }}. It is kept on the rejected topic."
          runbook_url: docs/runbook.md#railcastinputrejected
