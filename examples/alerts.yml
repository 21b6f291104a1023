# Prometheus rules for Muster and its clusters. docs/monitoring.md has the scrape jobs that they need.
groups:
  - name: muster
    rules:
      - alert: MusterDown
        expr: absent(muster_store_up == 1)
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "No replica can read its database, so no cluster can form or heal" }
      - alert: MusterFailingWrites
        expr: muster_store_writable == 0 and muster_store_up == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          {
            summary: "The database takes no writes, so no cluster can form or heal. Check its disk",
          }
      - alert: MusterFailingRequests
        # 14 is gRPC's UNAVAILABLE. A read URL answers 503 for a cluster that is down, so GET does not count.
        expr: >
          sum(rate(endpoint_token_requests_total{code="503",method="PUT"}[5m])) > 0
          or sum(rate(endpoint_api_requests_total{code="503",method="POST"}[5m])) > 0
          or sum(rate(endpoint_grpc_requests_total{code="14"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          { summary: "Registrations or heartbeats keep failing. The service's log has the cause" }
      - alert: MusterSheddingMints
        expr: sum(rate(endpoint_new_requests_total{code=~"429|503"}[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Something is making tokens in a loop" }
      - alert: MusterRefusingNodes
        expr: sum by (code) (increase(muster_token_events_total{kind="refused",unmonitored=""}[15m])) > 10
        labels: { severity: warning }
        annotations:
          { summary: "A node is refused over and over. The console lists stuck tokens first" }
      - alert: MusterStuckTokens
        # A rotated cluster whose nodes never come back has no health to alert on.
        expr: max(muster_stuck_tokens - muster_unmonitored_stuck_tokens) > 0
        for: 25m
        labels: { severity: warning }
        annotations: { summary: "A cluster has not formed. Run muster token list --stuck" }
      - alert: MusterNearLimits
        expr: muster_open_watches > 80000 or (process_open_fds / process_max_fds > 0.8 and muster_store_up)
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Too many nodes are waiting" }
      - alert: MusterStrangersRoomFilling
        # One address alone is stopped at two thirds.
        expr: max(muster_stranger_room_used_ratio) > 0.6
        for: 5m
        labels: { severity: warning }
        annotations:
          {
            summary: "Tokens made without a key are filling their room. Run muster token strangers",
          }
      - alert: MusterClustersUnwatched
        expr: >
          max(muster_clusters{health!="unknown"} - muster_unmonitored_clusters) > 0
          unless on () count(muster_cluster_health)
        for: 5m
        labels: { severity: warning }
        annotations:
          {
            summary: "/metrics/clusters is not scraped, so no alert below can fire. Check that job's key",
          }

  # Every replica reports every cluster, so these leave out the instance.
  - name: etcd-clusters
    rules:
      - alert: EtcdClusterDown
        expr: max without (instance, health) (muster_cluster_health{health="down"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.cluster }} takes no writes. Run muster status" }
      - alert: EtcdSecondCluster
        expr: max without (instance, code) (muster_cluster_problems{code="second-cluster"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          { summary: "Two clusters take writes as {{ $labels.cluster }}. Run muster status" }
      - alert: EtcdClusterDegraded
        # Longer than a restart or a replacement at the default --dead-after. Moments of being down
        # do not restart the clock, or a cluster that keeps losing its quorum would fire nothing.
        expr: >
          max without (instance, health) (muster_cluster_health{health=~"degraded|down"}) == 1
          unless max without (instance, health) (min_over_time(muster_cluster_health{health="down"}[2m])) == 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.cluster }} needs attention. Run muster status" }
      - alert: EtcdClusterPartlyWatched
        # No problem shows for a member without an agent, not even its death.
        expr: >
          max without (instance, health) (muster_cluster_health{health="unknown"}) == 1
          and max without (instance) (muster_cluster_voters_up) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          { summary: "A member of {{ $labels.cluster }} has no agent. Run muster status" }
