---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: terraforms.tf.galleybytes.com
spec:
  group: tf.galleybytes.com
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
    name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: One Terraform root module. Furrow makes a Stack of it.
            properties:
              backend:
                type: string
              credentials:
                items:
                  properties:
                    aws:
                      properties:
                        irsa:
                          type: string
                        kiam:
                          type: string
                      type: object
                    secretNameRef:
                      nullable: true
                      properties:
                        key:
                          type: string
                        lockSecretDeletion:
                          type: boolean
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - name
                      type: object
                    serviceAccountAnnotations:
                      additionalProperties:
                        type: string
                      type: object
                  type: object
                type: array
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
              ignoreDelete:
                type: boolean
              images:
                properties:
                  script:
                    nullable: true
                    properties:
                      image:
                        type: string
                      imagePullPolicy:
                        type: string
                    type: object
                  setup:
                    nullable: true
                    properties:
                      image:
                        type: string
                      imagePullPolicy:
                        type: string
                    type: object
                  terraform:
                    nullable: true
                    properties:
                      image:
                        type: string
                      imagePullPolicy:
                        type: string
                    type: object
                type: object
              keepCompletedPods:
                type: boolean
              keepLatestPodsOnly:
                type: boolean
              outputsSecret:
                type: string
              outputsToInclude:
                items:
                  type: string
                type: array
              outputsToOmit:
                items:
                  type: string
                type: array
              persistentVolumeSize:
                x-kubernetes-preserve-unknown-fields: true
              plugins:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                type: object
              requireApproval:
                type: boolean
              scmAuthMethods:
                items:
                  properties:
                    git:
                      properties:
                        https:
                          nullable: true
                          properties:
                            requireProxy:
                              type: boolean
                            tokenSecretRef:
                              properties:
                                key:
                                  type: string
                                lockSecretDeletion:
                                  type: boolean
                                name:
                                  type: string
                                namespace:
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - tokenSecretRef
                          type: object
                        ssh:
                          nullable: true
                          properties:
                            requireProxy:
                              type: boolean
                            sshKeySecretRef:
                              properties:
                                key:
                                  type: string
                                lockSecretDeletion:
                                  type: boolean
                                name:
                                  type: string
                                namespace:
                                  type: string
                              required:
                              - name
                              type: object
                          required:
                          - sshKeySecretRef
                          type: object
                      type: object
                    host:
                      type: string
                  required:
                  - host
                  type: object
                type: array
              serviceAccount:
                type: string
              setup:
                properties:
                  cleanupDisk:
                    type: boolean
                  resourceDownloads:
                    items:
                      properties:
                        address:
                          type: string
                        path:
                          type: string
                        useAsVar:
                          type: boolean
                      required:
                      - address
                      type: object
                    type: array
                type: object
              sshTunnel:
                x-kubernetes-preserve-unknown-fields: true
              storageClassName:
                nullable: true
                type: string
              taskOptions:
                items:
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      type: object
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
                    for:
                      items:
                        type: string
                      type: array
                    labels:
                      additionalProperties:
                        type: string
                      type: object
                    policyRules:
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    resources:
                      x-kubernetes-preserve-unknown-fields: true
                    restartPolicy:
                      type: string
                    script:
                      properties:
                        configMapSelector:
                          nullable: true
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        inline:
                          type: string
                        source:
                          type: string
                      type: object
                    volumeMounts:
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    volumes:
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  required:
                  - for
                  type: object
                type: array
              terraformModule:
                properties:
                  configMapSeclector:
                    nullable: true
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  configMapSelector:
                    nullable: true
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  inline:
                    type: string
                  source:
                    type: string
                  version:
                    type: string
                type: object
              terraformVersion:
                type: string
              writeOutputsToStatus:
                type: boolean
            required:
            - terraformVersion
            - backend
            - terraformModule
            type: object
          status:
            properties:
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
              lastCompletedGeneration:
                format: int64
                type: integer
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              outputs:
                additionalProperties:
                  type: string
                type: object
              pendingPlan:
                nullable: true
                type: string
              phase:
                type: string
              pluginsStarted:
                items:
                  type: string
                type: array
              podNamePrefix:
                type: string
              retryEventReason:
                nullable: true
                type: string
              retryTimestamp:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              revision:
                nullable: true
                type: string
              stage:
                default:
                  generation: 0
                  interruptible: false
                  podType: ""
                  reason: ""
                  state: ""
                properties:
                  generation:
                    format: int64
                    type: integer
                  interruptible:
                    type: boolean
                  message:
                    type: string
                  podName:
                    type: string
                  podType:
                    type: string
                  podUID:
                    type: string
                  reason:
                    type: string
                  startTime:
                    description: >-
                      Time is a wrapper around time.Time which supports correct marshaling to YAML
                      and JSON.  Wrappers are provided for many of the factory methods that the time
                      package offers.
                    format: date-time
                    nullable: true
                    type: string
                  state:
                    type: string
                  stopTime:
                    description: >-
                      Time is a wrapper around time.Time which supports correct marshaling to YAML
                      and JSON.  Wrappers are provided for many of the factory methods that the time
                      package offers.
                    format: date-time
                    nullable: true
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
