apiVersion: v2
name: vmfit
description: Keeps a virtual machine's guest size, pod cgroup and lock limit in agreement, beside KubeVirt and Kata
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
keywords: [kubevirt, kata-containers, memory, admission-webhook]
