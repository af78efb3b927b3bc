# Objects by Kind.group, for the health board and its screenshot. An owner is
# named by its uid alone, as Kind/name, and comes before what it owns.
- Service.serving.example.dev:
    - metadata: {namespace: shop, name: checkout, labels: {team: payments}}
      status: {conditions: [{type: Ready, status: "False", reason: RevisionFailed, message: the latest revision is not ready}]}
    - metadata: {namespace: shop, name: storefront}
      status: {conditions: [{type: Ready, status: "True"}]}
    - metadata: {namespace: search, name: query}
      status: {conditions: [{type: Ready, status: "True"}]}
    - metadata: {namespace: search, name: suggest}
      status: {conditions: [{type: Ready, status: Unknown, reason: Deploying, message: waiting for the load balancer}]}
- Revision.serving.example.dev:
    - metadata: {namespace: shop, name: checkout-00006, ownerReferences: [{uid: Service/checkout}]}
      status: {conditions: [{type: Ready, status: "True"}]}
    - metadata: {namespace: shop, name: checkout-00007, ownerReferences: [{uid: Service/checkout}]}
      status: {conditions: [{type: Ready, status: "False", reason: ImagePullBackOff, message: 'cannot pull the image "checkout:1.7"'}]}
- Certificate.certs.example.dev:
    - metadata: {namespace: billing, name: invoices-tls}
      status: {conditions: [{type: Stalled, status: "True", reason: IssuerNotFound, message: the issuer "internal-ca" does not exist}]}
    - metadata: {namespace: shop, name: storefront-tls}
      status: {conditions: [{type: Ready, status: "True"}]}
- Database.sql.example.dev:
    - metadata: {namespace: billing, name: ledger}
      status: {conditions: [{type: Ready, status: "False", reason: ReplicationError, message: replica 2 cannot reach the primary}]}
    - metadata: {namespace: billing, name: archive}
      spec: {suspend: true}
      status: {conditions: [{type: Ready, status: "True"}]}
    - metadata: {namespace: search, name: index}
      status: {conditions: [{type: Ready, status: "True"}]}
