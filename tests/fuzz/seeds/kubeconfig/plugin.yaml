current-context: a
contexts: [{name: a, context: {cluster: c, user: u, namespace: shop}}]
clusters:
  - name: c
    cluster: {server: "127.0.0.1:6443/", certificate-authority-data: Y2E=, tls-server-name: api, proxy-url: "socks5://127.0.0.1:1"}
users:
  - name: u
    user:
      as: alice
      as-groups: [admins]
      as-user-extra: {reason: [test]}
      exec:
        apiVersion: client.authentication.k8s.io/v1
        command: ./login
        args: [--quiet]
        env: [{name: A, value: b}]
        interactiveMode: Never
        provideClusterInfo: true
