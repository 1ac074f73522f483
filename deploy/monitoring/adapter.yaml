# The rule with which prometheus-adapter gives each worker's load to the autoscaler.
rules:
  - seriesQuery: keepsight_worker_load{namespace!="",pod!=""}
    resources:
      overrides:
        namespace: {resource: namespace}
        pod: {resource: pod}
    metricsQuery: max by (<<.GroupBy>>) (avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m]))
