- id: vmfit-check
  name: vmfit check
  description: Will the VMs of this repository start, migrate and hotplug? Needs vmfit on PATH.
  entry: scripts/pre-commit-hook
  language: script
  # A changed or deleted quota, LimitRange or instancetype breaks VMs whose own files are untouched.
  pass_filenames: false
  always_run: true
