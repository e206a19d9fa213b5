# The regions differ because moto gives every database in a region the same id.
apiVersion: v1
kind: Secret
metadata: {name: aws-dev}
stringData:
  AWS_REGION: eu-west-1
  AWS_ENDPOINT_URL: http://127.0.0.1:5000
  AWS_ACCESS_KEY_ID: key-for-moto
  AWS_SECRET_ACCESS_KEY: secret-for-moto
---
apiVersion: v1
kind: Secret
metadata: {name: aws-prod}
stringData:
  AWS_REGION: eu-central-1
  AWS_ENDPOINT_URL: http://127.0.0.1:5000
  AWS_ACCESS_KEY_ID: key-for-moto
  AWS_SECRET_ACCESS_KEY: secret-for-moto
---
# Each set makes NAME-dev and NAME-prod. The source is a repository with this folder at its root.
apiVersion: furrow.dev/v1
kind: StackSet
metadata: {name: network}
spec:
  template:
    spec:
      source: {git: {url: "https://example.com/infra.git"}}
      path: modules/network
      approval: AutoUnlessDeleting
      onDelete: Destroy
      envFrom: [{secretRef: {name: "aws-${environment.name}"}}]
      vars:
        - {name: environment, value: "${environment.name}"}
  environments:
    - {name: dev, spec: {vars: [{name: cidr, value: 10.1.0.0/16}]}}
    - {name: prod, spec: {vars: [{name: cidr, value: 10.2.0.0/16}]}}
---
apiVersion: furrow.dev/v1
kind: StackSet
metadata: {name: storage}
spec:
  template:
    spec:
      source: {git: {url: "https://example.com/infra.git"}}
      path: modules/storage
      approval: AutoUnlessDeleting
      onDelete: Destroy
      envFrom: [{secretRef: {name: "aws-${environment.name}"}}]
      vars:
        - {name: environment, value: "${environment.name}"}
  environments: [{name: dev}, {name: prod}]
---
apiVersion: furrow.dev/v1
kind: StackSet
metadata: {name: access}
spec:
  template:
    spec:
      source: {git: {url: "https://example.com/infra.git"}}
      path: modules/access
      approval: AutoUnlessDeleting
      onDelete: Destroy
      envFrom: [{secretRef: {name: "aws-${environment.name}"}}]
      vars:
        - {name: environment, value: "${environment.name}"}
        - {name: bucket_arn, valueFrom: {stackOutput: {name: "storage-${environment.name}", output: arn}}}
  environments: [{name: dev}, {name: prod}]
---
apiVersion: furrow.dev/v1
kind: StackSet
metadata: {name: database}
spec:
  template:
    spec:
      source: {git: {url: "https://example.com/infra.git"}}
      path: modules/database
      approval: AutoUnlessDeleting
      onDelete: Destroy
      envFrom: [{secretRef: {name: "aws-${environment.name}"}}]
      vars:
        - {name: environment, value: "${environment.name}"}
        - {name: subnets, valueFrom: {stackOutput: {name: "network-${environment.name}", output: subnets}}}
  environments: [{name: dev}, {name: prod, spec: {approval: Manual}}]
---
apiVersion: furrow.dev/v1
kind: StackSet
metadata: {name: shop}
spec:
  template:
    kind: Release
    spec:
      source: {git: {url: "https://example.com/infra.git"}}
      path: chart
      approval: AutoUnlessDeleting
      onDelete: Destroy
      set:
        - {path: bucket, valueFrom: {stackOutput: {name: "storage-${environment.name}", output: bucket}}}
        - {path: role, valueFrom: {stackOutput: {name: "access-${environment.name}", output: role}}}
        - {path: postgres.host, valueFrom: {stackOutput: {name: "database-${environment.name}", output: host}}}
        - {path: postgres.password, valueFrom: {stackOutput: {name: "database-${environment.name}", output: password}}}
  environments: [{name: dev}, {name: prod}]
