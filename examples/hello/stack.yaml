apiVersion: furrow.dev/v1
kind: Stack
metadata:
  name: hello
spec:
  source:
    git:
      url: https://example.com/infra.git # a repository with this folder at its root
      interval: 2s
  path: module
  approval: AutoUnlessDeleting
  driftInterval: 10s
  vars:
    - name: audience
      value: world
  outputs:
    secret:
      name: hello
