---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: terraforms.infra.contrib.fluxcd.io
spec:
  group: infra.contrib.fluxcd.io
  names:
    kind: Terraform
    plural: terraforms
    shortNames:
    - tf
    singular: terraform
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: One Terraform or OpenTofu root module. Furrow makes a Stack of it.
            properties:
              alwaysCleanupRunnerPod:
                default: true
                nullable: true
                type: boolean
              approvePlan:
                type: string
              backendConfig:
                nullable: true
                properties:
                  configPath:
                    type: string
                  customConfiguration:
                    type: string
                  disable:
                    type: boolean
                  inClusterConfig:
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                  secretSuffix:
                    type: string
                type: object
              backendConfigsFrom:
                items:
                  properties:
                    keys:
                      items:
                        type: string
                      type: array
                    kind:
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      type: string
                    optional:
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                type: array
              branchPlanner:
                x-kubernetes-preserve-unknown-fields: true
              breakTheGlass:
                type: boolean
              cliConfigSecretRef:
                nullable: true
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - name
                type: object
              cloud:
                nullable: true
                properties:
                  hostname:
                    type: string
                  organization:
                    type: string
                  token:
                    type: string
                  workspaces:
                    properties:
                      name:
                        type: string
                      tags:
                        items:
                          type: string
                        type: array
                    type: object
                required:
                - organization
                - workspaces
                type: object
              dependsOn:
                items:
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              destroy:
                type: boolean
              destroyResourcesOnDeletion:
                type: boolean
              disableDriftDetection:
                type: boolean
              enableInventory:
                type: boolean
              enterprise:
                x-kubernetes-preserve-unknown-fields: true
              fileMappings:
                items:
                  properties:
                    location:
                      enum:
                      - home
                      - workspace
                      type: string
                    path:
                      type: string
                    secretRef:
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                      required:
                      - name
                      - key
                      type: object
                  required:
                  - secretRef
                  - location
                  - path
                  type: object
                type: array
              force:
                type: boolean
              healthChecks:
                items:
                  properties:
                    address:
                      type: string
                    name:
                      type: string
                    timeout:
                      default: 20s
                      type: string
                    type:
                      enum:
                      - tcp
                      - http
                      type: string
                    url:
                      type: string
                  required:
                  - name
                  - type
                  type: object
                type: array
              interval:
                type: string
              maxRetryInterval:
                type: string
              parallelism:
                format: int32
                type: integer
              path:
                type: string
              plan:
                nullable: true
                properties:
                  lock:
                    nullable: true
                    type: boolean
                type: object
              planOnly:
                type: boolean
              readInputsFromSecrets:
                items:
                  properties:
                    as:
                      type: string
                    name:
                      type: string
                  required:
                  - name
                  - as
                  type: object
                type: array
              refreshBeforeApply:
                type: boolean
              remediation:
                nullable: true
                properties:
                  retries:
                    format: int64
                    type: integer
                type: object
              retryInterval:
                type: string
              retryStrategy:
                default: StaticInterval
                enum:
                - StaticInterval
                - ExponentialBackoff
                type: string
              runnerPodTemplate:
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    properties:
                      affinity:
                        x-kubernetes-preserve-unknown-fields: true
                      env:
                        items:
                          description: EnvVar represents an environment variable present in a Container.
                          properties:
                            name:
                              description: Name of the environment variable. Must be a C_IDENTIFIER.
                              type: string
                            value:
                              description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                              type: string
                            valueFrom:
                              description: >-
                                Source for the environment variable's value. Cannot be used if value is not
                                empty.
                              properties:
                                configMapKeyRef:
                                  description: Selects a key of a ConfigMap.
                                  properties:
                                    key:
                                      description: The key to select.
                                      type: string
                                    name:
                                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                      type: string
                                    optional:
                                      description: Specify whether the ConfigMap or its key must be defined
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                  type: object
                                fieldRef:
                                  description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                  properties:
                                    apiVersion:
                                      description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                      type: string
                                    fieldPath:
                                      description: Path of the field to select in the specified API version.
                                      type: string
                                  required:
                                  - fieldPath
                                  type: object
                                resourceFieldRef:
                                  description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                  properties:
                                    containerName:
                                      description: "Container name: required for volumes, optional for env vars"
                                      type: string
                                    divisor:
                                      description: Specifies the output format of the exposed resources, defaults to "1"
                                      x-kubernetes-int-or-string: true
                                    resource:
                                      description: "Required: resource to select"
                                      type: string
                                  required:
                                  - resource
                                  type: object
                                secretKeyRef:
                                  description: Selects a key of a secret in the pod's namespace
                                  properties:
                                    key:
                                      description: The key of the secret to select from.  Must be a valid secret key.
                                      type: string
                                    name:
                                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                      type: string
                                    optional:
                                      description: Specify whether the Secret or its key must be defined
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                      envFrom:
                        items:
                          description: EnvFromSource represents the source of a set of ConfigMaps or Secrets
                          properties:
                            configMapRef:
                              description: The ConfigMap to select from
                              properties:
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap must be defined
                                  type: boolean
                              required:
                              - name
                              type: object
                            prefix:
                              description: >-
                                Optional text to prepend to the name of each environment variable. Must be a
                                C_IDENTIFIER.
                              type: string
                            secretRef:
                              description: The Secret to select from
                              properties:
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the Secret must be defined
                                  type: boolean
                              required:
                              - name
                              type: object
                          type: object
                        type: array
                      hostAliases:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      image:
                        type: string
                      initContainers:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      nodeSelector:
                        additionalProperties:
                          type: string
                        type: object
                      priorityClassName:
                        type: string
                      resources:
                        x-kubernetes-preserve-unknown-fields: true
                      securityContext:
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      volumeMounts:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      volumes:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                type: object
              runnerTerminationGracePeriodSeconds:
                default: 30
                format: int64
                nullable: true
                type: integer
              serviceAccountName:
                default: tf-runner
                type: string
              sourceRef:
                nullable: true
                properties:
                  apiVersion:
                    nullable: true
                    type: string
                  kind:
                    enum:
                    - GitRepository
                    - Bucket
                    - OCIRepository
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - kind
                - name
                type: object
              storeReadablePlan:
                default: none
                enum:
                - none
                - json
                - human
                type: string
              suspend:
                type: boolean
              targets:
                items:
                  type: string
                type: array
              tfVarsFiles:
                items:
                  type: string
                type: array
              tfstate:
                nullable: true
                properties:
                  forceUnlock:
                    default: "no"
                    enum:
                    - "yes"
                    - "no"
                    - auto
                    type: string
                  lockIdentifier:
                    type: string
                  lockTimeout:
                    default: 0s
                    type: string
                type: object
              upgradeOnInit:
                default: true
                nullable: true
                type: boolean
              values:
                x-kubernetes-preserve-unknown-fields: true
              vars:
                items:
                  properties:
                    name:
                      type: string
                    value:
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: EnvVarSource represents a source for the value of an EnvVar.
                      nullable: true
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: The key to select.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                          properties:
                            containerName:
                              description: "Container name: required for volumes, optional for env vars"
                              type: string
                            divisor:
                              description: Specifies the output format of the exposed resources, defaults to "1"
                              x-kubernetes-int-or-string: true
                            resource:
                              description: "Required: resource to select"
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must be a valid secret key.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              varsFrom:
                items:
                  properties:
                    kind:
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      type: string
                    optional:
                      type: boolean
                    varsKeys:
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - name
                  type: object
                type: array
              webhooks:
                items:
                  properties:
                    enabled:
                      default: true
                      nullable: true
                      type: boolean
                    errorMessageTemplate:
                      type: string
                    payloadType:
                      default: SpecAndPlan
                      type: string
                    stage:
                      default: post-planning
                      enum:
                      - post-planning
                      type: string
                    testExpression:
                      type: string
                    url:
                      type: string
                  required:
                  - url
                  type: object
                type: array
              workspace:
                default: default
                type: string
              writeOutputsToSecret:
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                  name:
                    type: string
                  outputs:
                    items:
                      type: string
                    type: array
                required:
                - name
                type: object
            required:
            - interval
            - sourceRef
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              availableOutputs:
                items:
                  type: string
                type: array
              conditions:
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              inventory:
                nullable: true
                properties:
                  entries:
                    items:
                      properties:
                        id:
                          type: string
                        "n":
                          description: The name.
                          type: string
                        t:
                          description: The type.
                          type: string
                      type: object
                    type: array
                type: object
              lastAppliedByDriftDetectionAt:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              lastAppliedRevision:
                type: string
              lastAttemptedRevision:
                type: string
              lastDriftDetectedAt:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              lastHandledReconcileAt:
                type: string
              lastPlanAt:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              lastPlannedGeneration:
                format: int64
                nullable: true
                type: integer
              lastPlannedRevision:
                type: string
              lastSuccessfulReconcileAt:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              lock:
                properties:
                  lastApplied:
                    type: string
                  pending:
                    type: string
                type: object
              observedGeneration:
                format: int64
                type: integer
              plan:
                properties:
                  isDestroyPlan:
                    type: boolean
                  isDriftDetectionPlan:
                    type: boolean
                  lastApplied:
                    type: string
                  pending:
                    type: string
                type: object
              reconciliationFailures:
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: One Terraform or OpenTofu root module. Furrow makes a Stack of it.
            properties:
              alwaysCleanupRunnerPod:
                default: true
                nullable: true
                type: boolean
              approvePlan:
                type: string
              backendConfig:
                nullable: true
                properties:
                  configPath:
                    type: string
                  customConfiguration:
                    type: string
                  disable:
                    type: boolean
                  inClusterConfig:
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                  secretSuffix:
                    type: string
                type: object
              backendConfigsFrom:
                items:
                  properties:
                    keys:
                      items:
                        type: string
                      type: array
                    kind:
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      type: string
                    optional:
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                type: array
              branchPlanner:
                x-kubernetes-preserve-unknown-fields: true
              breakTheGlass:
                type: boolean
              cliConfigSecretRef:
                nullable: true
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - name
                type: object
              cloud:
                nullable: true
                properties:
                  hostname:
                    type: string
                  organization:
                    type: string
                  token:
                    type: string
                  workspaces:
                    properties:
                      name:
                        type: string
                      tags:
                        items:
                          type: string
                        type: array
                    type: object
                required:
                - organization
                - workspaces
                type: object
              dependsOn:
                items:
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              destroy:
                type: boolean
              destroyResourcesOnDeletion:
                type: boolean
              disableDriftDetection:
                type: boolean
              enableInventory:
                type: boolean
              enterprise:
                x-kubernetes-preserve-unknown-fields: true
              fileMappings:
                items:
                  properties:
                    location:
                      enum:
                      - home
                      - workspace
                      type: string
                    path:
                      type: string
                    secretRef:
                      properties:
                        key:
                          type: string
                        name:
                          type: string
                      required:
                      - name
                      - key
                      type: object
                  required:
                  - secretRef
                  - location
                  - path
                  type: object
                type: array
              force:
                type: boolean
              healthChecks:
                items:
                  properties:
                    address:
                      type: string
                    name:
                      type: string
                    timeout:
                      default: 20s
                      type: string
                    type:
                      enum:
                      - tcp
                      - http
                      type: string
                    url:
                      type: string
                  required:
                  - name
                  - type
                  type: object
                type: array
              interval:
                type: string
              maxRetryInterval:
                type: string
              parallelism:
                format: int32
                type: integer
              path:
                type: string
              plan:
                nullable: true
                properties:
                  lock:
                    nullable: true
                    type: boolean
                type: object
              planOnly:
                type: boolean
              readInputsFromSecrets:
                items:
                  properties:
                    as:
                      type: string
                    name:
                      type: string
                  required:
                  - name
                  - as
                  type: object
                type: array
              refreshBeforeApply:
                type: boolean
              remediation:
                nullable: true
                properties:
                  retries:
                    format: int64
                    type: integer
                type: object
              retryInterval:
                type: string
              retryStrategy:
                default: StaticInterval
                enum:
                - StaticInterval
                - ExponentialBackoff
                type: string
              runnerPodTemplate:
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    properties:
                      affinity:
                        x-kubernetes-preserve-unknown-fields: true
                      env:
                        items:
                          description: EnvVar represents an environment variable present in a Container.
                          properties:
                            name:
                              description: Name of the environment variable. Must be a C_IDENTIFIER.
                              type: string
                            value:
                              description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                              type: string
                            valueFrom:
                              description: >-
                                Source for the environment variable's value. Cannot be used if value is not
                                empty.
                              properties:
                                configMapKeyRef:
                                  description: Selects a key of a ConfigMap.
                                  properties:
                                    key:
                                      description: The key to select.
                                      type: string
                                    name:
                                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                      type: string
                                    optional:
                                      description: Specify whether the ConfigMap or its key must be defined
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                  type: object
                                fieldRef:
                                  description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                  properties:
                                    apiVersion:
                                      description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                      type: string
                                    fieldPath:
                                      description: Path of the field to select in the specified API version.
                                      type: string
                                  required:
                                  - fieldPath
                                  type: object
                                resourceFieldRef:
                                  description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                  properties:
                                    containerName:
                                      description: "Container name: required for volumes, optional for env vars"
                                      type: string
                                    divisor:
                                      description: Specifies the output format of the exposed resources, defaults to "1"
                                      x-kubernetes-int-or-string: true
                                    resource:
                                      description: "Required: resource to select"
                                      type: string
                                  required:
                                  - resource
                                  type: object
                                secretKeyRef:
                                  description: Selects a key of a secret in the pod's namespace
                                  properties:
                                    key:
                                      description: The key of the secret to select from.  Must be a valid secret key.
                                      type: string
                                    name:
                                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                      type: string
                                    optional:
                                      description: Specify whether the Secret or its key must be defined
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                      envFrom:
                        items:
                          description: EnvFromSource represents the source of a set of ConfigMaps or Secrets
                          properties:
                            configMapRef:
                              description: The ConfigMap to select from
                              properties:
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap must be defined
                                  type: boolean
                              required:
                              - name
                              type: object
                            prefix:
                              description: >-
                                Optional text to prepend to the name of each environment variable. Must be a
                                C_IDENTIFIER.
                              type: string
                            secretRef:
                              description: The Secret to select from
                              properties:
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the Secret must be defined
                                  type: boolean
                              required:
                              - name
                              type: object
                          type: object
                        type: array
                      hostAliases:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      image:
                        type: string
                      initContainers:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      nodeSelector:
                        additionalProperties:
                          type: string
                        type: object
                      priorityClassName:
                        type: string
                      resources:
                        x-kubernetes-preserve-unknown-fields: true
                      securityContext:
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      volumeMounts:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      volumes:
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                type: object
              runnerTerminationGracePeriodSeconds:
                default: 30
                format: int64
                nullable: true
                type: integer
              serviceAccountName:
                default: tf-runner
                type: string
              sourceRef:
                nullable: true
                properties:
                  apiVersion:
                    nullable: true
                    type: string
                  kind:
                    enum:
                    - GitRepository
                    - Bucket
                    - OCIRepository
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - kind
                - name
                type: object
              storeReadablePlan:
                default: none
                enum:
                - none
                - json
                - human
                type: string
              suspend:
                type: boolean
              targets:
                items:
                  type: string
                type: array
              tfVarsFiles:
                items:
                  type: string
                type: array
              tfstate:
                nullable: true
                properties:
                  forceUnlock:
                    default: "no"
                    enum:
                    - "yes"
                    - "no"
                    - auto
                    type: string
                  lockIdentifier:
                    type: string
                  lockTimeout:
                    default: 0s
                    type: string
                type: object
              upgradeOnInit:
                default: true
                nullable: true
                type: boolean
              values:
                x-kubernetes-preserve-unknown-fields: true
              vars:
                items:
                  properties:
                    name:
                      type: string
                    value:
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: EnvVarSource represents a source for the value of an EnvVar.
                      nullable: true
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: The key to select.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                          properties:
                            containerName:
                              description: "Container name: required for volumes, optional for env vars"
                              type: string
                            divisor:
                              description: Specifies the output format of the exposed resources, defaults to "1"
                              x-kubernetes-int-or-string: true
                            resource:
                              description: "Required: resource to select"
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must be a valid secret key.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              varsFrom:
                items:
                  properties:
                    kind:
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      type: string
                    optional:
                      type: boolean
                    varsKeys:
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - name
                  type: object
                type: array
              webhooks:
                items:
                  properties:
                    enabled:
                      default: true
                      nullable: true
                      type: boolean
                    errorMessageTemplate:
                      type: string
                    payloadType:
                      default: SpecAndPlan
                      type: string
                    stage:
                      default: post-planning
                      enum:
                      - post-planning
                      type: string
                    testExpression:
                      type: string
                    url:
                      type: string
                  required:
                  - url
                  type: object
                type: array
              workspace:
                default: default
                type: string
              writeOutputsToSecret:
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                  name:
                    type: string
                  outputs:
                    items:
                      type: string
                    type: array
                required:
                - name
                type: object
            required:
            - interval
            - sourceRef
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              availableOutputs:
                items:
                  type: string
                type: array
              conditions:
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              inventory:
                nullable: true
                properties:
                  entries:
                    items:
                      properties:
                        id:
                          type: string
                        "n":
                          description: The name.
                          type: string
                        t:
                          description: The type.
                          type: string
                      type: object
                    type: array
                type: object
              lastAppliedByDriftDetectionAt:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              lastAppliedRevision:
                type: string
              lastAttemptedRevision:
                type: string
              lastDriftDetectedAt:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              lastHandledReconcileAt:
                type: string
              lastPlanAt:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              lastPlannedGeneration:
                format: int64
                nullable: true
                type: integer
              lastPlannedRevision:
                type: string
              lastSuccessfulReconcileAt:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              lock:
                properties:
                  lastApplied:
                    type: string
                  pending:
                    type: string
                type: object
              observedGeneration:
                format: int64
                type: integer
              plan:
                properties:
                  isDestroyPlan:
                    type: boolean
                  isDriftDetectionPlan:
                    type: boolean
                  lastApplied:
                    type: string
                  pending:
                    type: string
                type: object
              reconciliationFailures:
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
