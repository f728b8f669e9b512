"""A stand-in for KubeVirt's virt-launcher: its gRPC calls for a resize, over a real or an imagined domain."""
