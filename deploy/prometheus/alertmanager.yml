route:
  receiver: operations
  group_by: [alertname]
  repeat_interval: 4h
  routes:
    # Wheels wear over months: one message for each train, and a reminder each day.
    - matchers: [team="depot"]
      receiver: depot
      group_by: [train]
      repeat_interval: 1d
    - matchers: [team="track"]
      receiver: track
      group_by: [vehicle]
      group_wait: 5s
    - matchers: [team="vehicles"]
      receiver: vehicles
      group_by: [vehicle]

inhibit_rules:
  - source_matchers: [severity="critical"]
    target_matchers: [severity!="critical"]
    equal: [alertname, train, vehicle, kind]
  # Behind a stalled worker every vehicle looks silent.
  - source_matchers: [alertname="RailcastWorkerStalled"]
    target_matchers: [alertname="RailcastVehicleSilent"]

# Until a receiver has email_configs, webhook_configs or the like, its alerts show only on
# Alertmanager's own page.
receivers:
  - name: depot
  - name: track
  - name: vehicles
  - name: operations
