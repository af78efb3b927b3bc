Website:
  description: Website is a sample kind that serves pages at an address.
  type: object
  properties:
    spec:
      type: object
      properties:
        image: {type: string, description: The container image to serve.}
    status: &addressable
      type: object
      properties:
        observedGeneration: &observedGeneration
          description: The generation that this status describes.
          type: integer
          format: int64
        conditions: &conditions
          type: array
          items:
            type: object
            required: [type, status]
            properties:
              type: {type: string}
              status: {type: string, enum: ["True", "False", Unknown]}
              severity: {type: string}
              reason: {type: string}
              message: {type: string}
              lastTransitionTime: {type: string, format: date-time}
        address: &address
          description: Where the object can be reached.
          type: object
          properties:
            name: {type: string}
            url: {type: string, description: The server takes any string here. The addressable duck needs a URL.}
            CACerts: {type: string}
            audience: {type: string}
        addresses: {type: array, items: *address}

Queue:
  description: Queue is a sample kind that accepts messages at an address.
  type: object
  properties:
    spec:
      type: object
      properties:
        capacity: {type: integer, minimum: 1, description: How many messages it holds.}
    status: *addressable

Ticker:
  description: Ticker is a sample kind that sends an event to its sink at intervals.
  type: object
  properties:
    spec:
      type: object
      properties:
        every: {type: string, description: The interval between events.}
        sink:
          description: Where the events go.
          type: object
          properties:
            uri: {type: string}
            ref:
              type: object
              required: [kind, name]
              properties:
                apiVersion: {type: string}
                kind: {type: string}
                namespace: {type: string}
                name: {type: string}
        ceOverrides:
          type: object
          properties:
            extensions: {type: object, additionalProperties: {type: string}}
    status:
      type: object
      properties:
        observedGeneration: *observedGeneration
        conditions: *conditions
        sinkUri: {type: string, description: The address that the sink resolved to.}
        ceAttributes:
          type: array
          items:
            type: object
            properties:
              type: {type: string}
              source: {type: string}

App:
  description: App is a sample kind that owns a Revision for each image that it has had.
  type: object
  properties: &workload
    spec:
      type: object
      properties:
        image: {type: string, description: The container image to run.}
    status:
      type: object
      properties:
        observedGeneration: *observedGeneration
        conditions: *conditions

Revision:
  description: Revision is a sample kind that owns the Replicas of one image.
  type: object
  properties: *workload

Replica:
  description: Replica is a sample kind that stands for a running container.
  type: object
  properties: *workload
