apiVersion: discovery.knative.dev/v1alpha1
kind: ClusterDuckType
metadata: {name: scheduleds.web.example}
spec:
  names: {singular: scheduled, plural: scheduleds}
  versions:
  - name: v1
    additionalPrinterColumns:
    - {name: Schedule, type: string, jsonPath: .spec.schedule}
    schema:
      openAPIV3Schema:
        properties:
          spec:
            required: [schedule]
            properties:
              schedule: {type: string, enum: [daily, weekly]}
