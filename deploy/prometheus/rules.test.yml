# promtool test rules deploy/prometheus/rules.test.yml
# Series step by a minute unless they say otherwise, and time() starts at 0.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a predicted breach fires once through a change of worker, and ends after the turning
    interval: 1m
    input_series:
      - series: railcast_wheel_alerts_firing{instance="a", train="T1", kind="predicted_breach", severity="warning"}
        values: 2x4 stale
      - series: railcast_wheel_alerts_firing{instance="b", train="T1", kind="predicted_breach", severity="warning"}
        values: _x7 2x4 stale
    alert_rule_test:
      - &predicted
        alertname: RailcastWheelBreachPredicted
        eval_time: 0m
        exp_alerts:
          - exp_labels: { train: T1, team: depot, severity: warning }
            exp_annotations:
              summary: Train T1 has a wheel that will pass a limit
              description: "Predicted breaches: 2."
              runbook_url: docs/runbook.md#railcastwheelbreachpredicted
      - { <<: *predicted, eval_time: 6m }
      - { <<: *predicted, eval_time: 9m }
      - { alertname: RailcastWheelBreachPredicted, eval_time: 20m }
      - { alertname: RailcastWheelBreach, eval_time: 0m }
      - { alertname: RailcastWheelSuspect, eval_time: 0m }

  - name: a measured breach is critical, and one odd reading is not a breach
    interval: 1m
    input_series:
      - series: railcast_wheel_alerts_firing{train="T1", kind="breach", severity="critical"}
        values: "1"
      - series: railcast_wheel_alerts_firing{train="T2", kind="remeasure", severity="warning"}
        values: "3"
    alert_rule_test:
      - alertname: RailcastWheelBreach
        eval_time: 0m
        exp_alerts:
          - exp_labels: { train: T1, team: depot, severity: critical }
            exp_annotations:
              summary: Train T1 has a wheel past a limit
              description: "Limits passed: 1."
              runbook_url: docs/runbook.md#railcastwheelbreach
      - alertname: RailcastWheelSuspect
        eval_time: 0m
        exp_alerts:
          - exp_labels: { train: T2, kind: remeasure, team: depot, severity: warning }
            exp_annotations:
              summary: Train T2 has a wheel to look at
              description: "Alerts of kind remeasure: 3."
              runbook_url: docs/runbook.md#railcastwheelsuspect

  - name: a train is overdue after 50 days, but not after 40
    interval: 1m
    input_series:
      - { series: 'railcast_train_last_measured_timestamp_seconds{train="T1"}', values: "-4320000" }
      - { series: 'railcast_train_last_measured_timestamp_seconds{train="T2"}', values: "-3456000" }
    alert_rule_test:
      - alertname: RailcastTrainUnmeasured
        eval_time: 0m
        exp_alerts:
          - exp_labels: { train: T1, team: depot, severity: warning }
            exp_annotations:
              summary: Train T1 is overdue for measuring
              description: Its newest reading is 50 days old.
              runbook_url: docs/runbook.md#railcasttrainunmeasured

  - name: an exceedance before the first scrape fires, a mild one does not, and drift is told apart
    interval: 1m
    input_series:
      - series: railcast_vehicle_last_alert_timestamp_seconds{vehicle="V1", kind="acceleration", severity="critical"}
        values: -60x70
      - series: railcast_vehicle_last_alert_timestamp_seconds{vehicle="V2", kind="acceleration", severity="info"}
        values: -60x70
      - series: railcast_vehicle_last_alert_timestamp_seconds{vehicle="V3", kind="drift", severity="warning"}
        values: -60x70
    alert_rule_test:
      - alertname: RailcastComfortExceeded
        eval_time: 0m
        exp_alerts:
          - exp_labels: { vehicle: V1, team: track, severity: critical }
            exp_annotations:
              summary: Vehicle V1 has found a bad ride
              description: The last exceedance was 1m 0s ago.
              runbook_url: docs/runbook.md#railcastcomfortexceeded
      - { alertname: RailcastComfortExceeded, eval_time: 15m }
      - alertname: RailcastDrift
        eval_time: 15m
        exp_alerts:
          - exp_labels: { vehicle: V3, kind: drift, team: vehicles, severity: warning }
            exp_annotations:
              summary: The results from vehicle V3 are in doubt
              description: It raised a drift alert 16m 0s ago.
              runbook_url: docs/runbook.md#railcastdrift
      - { alertname: RailcastDrift, eval_time: 60m }

  - name: silence fires in mid-run, but neither in a tunnel nor after the run has ended
    interval: 1m
    input_series:
      - { series: 'railcast_vehicle_last_seen_timestamp_seconds{vehicle="V1"}', values: 0x20 }
      - { series: 'railcast_vehicle_running{vehicle="V1"}', values: 1x20 }
      - { series: 'railcast_vehicle_last_seen_timestamp_seconds{vehicle="V2"}', values: 0x20 }
      - { series: 'railcast_vehicle_running{vehicle="V2"}', values: 0x20 }
    alert_rule_test:
      - { alertname: RailcastVehicleSilent, eval_time: 10m }
      - alertname: RailcastVehicleSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: { vehicle: V1, team: vehicles, severity: warning }
            exp_annotations:
              summary: Vehicle V1 fell silent in mid-run
              description: Nothing has come from it for 20m 0s.
              runbook_url: docs/runbook.md#railcastvehiclesilent

  - name: one worker down is a warning, and none ready is critical
    interval: 1m
    input_series:
      - { series: 'up{job="railcast", instance="a"}', values: 0x10 }
      - { series: 'up{job="railcast", instance="b"}', values: 1x10 }
      - { series: 'railcast_ready{job="railcast", instance="b"}', values: 1x4 0x5 }
    alert_rule_test:
      - { alertname: RailcastWorkerDown, eval_time: 1m }
      - alertname: RailcastWorkerDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: railcast, instance: a, team: operations, severity: warning }
            exp_annotations:
              summary: Worker a does not answer
              description: If it still holds partitions, their alerts do not reach Prometheus.
              runbook_url: docs/runbook.md#railcastworkerdown
      - { alertname: RailcastWorkerAbsent, eval_time: 6m }
      - &absent
        alertname: RailcastWorkerAbsent
        eval_time: 8m
        exp_alerts:
          - exp_labels: { team: operations, severity: critical }
            exp_annotations:
              summary: No worker is ready
              description: Nothing is being assessed, so the lack of other alerts means nothing.
              runbook_url: docs/runbook.md#railcastworkerabsent

  - name: having nothing to scrape is not all clear
    alert_rule_test: [*absent]

  - name: a worker that answers but makes no progress is stalled
    interval: 1m
    input_series:
      - series: railcast_last_progress_timestamp_seconds{job="railcast", instance="a"}
        values: 0+60x10
      - series: railcast_last_progress_timestamp_seconds{job="railcast", instance="b"}
        values: 0+60x5 300x5
    alert_rule_test:
      - { alertname: RailcastWorkerStalled, eval_time: 6m }
      - alertname: RailcastWorkerStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: { job: railcast, instance: b, team: operations, severity: critical }
            exp_annotations:
              summary: Worker b is running but makes no progress
              description: It last did 3m 0s ago.
              runbook_url: docs/runbook.md#railcastworkerstalled

  - name: a backlog that grows fires, and one that drains does not
    interval: 1m
    input_series:
      - { series: 'railcast_lag_messages{stream="samples", partition="0"}', values: 2000+100x20 }
      - { series: 'railcast_lag_messages{stream="readings", partition="0"}', values: 9000-100x20 }
    alert_rule_test:
      - alertname: RailcastFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: { stream: samples, team: operations, severity: warning }
            exp_annotations:
              summary: The workers do not keep up with the samples
              description: "Messages waiting: 4000, and not falling."
              runbook_url: docs/runbook.md#railcastfallingbehind

  - name: one rejection fires for a quarter of an hour
    interval: 1m
    input_series:
      - { series: 'railcast_last_rejection_timestamp_seconds{cause="malformed"}', values: 0x20 }
    alert_rule_test:
      - alertname: RailcastInputRejected
        eval_time: 1m
        exp_alerts:
          - exp_labels: { cause: malformed, team: operations, severity: warning }
            exp_annotations:
              summary: Input is being rejected
              description: "The cause: malformed. It is kept on the rejected topic."
              runbook_url: docs/runbook.md#railcastinputrejected
      - { alertname: RailcastInputRejected, eval_time: 16m }
