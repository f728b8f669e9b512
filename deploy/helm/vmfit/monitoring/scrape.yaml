# For a Prometheus without the operator. It gives the labels that the chart's PodMonitor gives.
scrape_configs:
  - job_name: vmfit
    # The key `token` of the Secret vmfit-metrics.
    authorization: {credentials_file: /etc/prometheus/secrets/vmfit-metrics/token}
    # A VM's series name its own namespace and pod, not those of the part that reports it.
    honor_labels: true
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [vmfit-system]}
        selectors: [{role: pod, label: app.kubernetes.io/name=vmfit}]
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics}
      - {action: drop, source_labels: [__meta_kubernetes_pod_phase], regex: Failed|Succeeded}
      - {target_label: job, source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], replacement: vmfit-$1}
      - {target_label: node, source_labels: [__meta_kubernetes_pod_node_name]}
      - {target_label: namespace, source_labels: [__meta_kubernetes_namespace]}
      - {target_label: pod, source_labels: [__meta_kubernetes_pod_name]}
