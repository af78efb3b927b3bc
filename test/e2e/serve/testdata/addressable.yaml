# Objects by Kind.group, for the page.
- Service.serving.example.dev:
    - metadata: {namespace: shop, name: storefront}
      status: {address: {url: "http://storefront.shop.svc.cluster.local"}}
    - metadata: {namespace: shop, name: cart}
      status: {address: {url: "http://cart.shop.svc.cluster.local"}}
    - metadata: {namespace: shop, name: checkout}
      status:
        conditions: [{type: Ready, status: "False", reason: RevisionFailed, message: the image cannot be pulled}]
    - metadata: {namespace: billing, name: invoices}
      status: {address: {url: "http://invoices.billing.svc.cluster.local"}}
    - metadata: {namespace: search, name: query, labels: {tier: web}}
      status: {address: {url: "http://query.search.svc.cluster.local"}}
    - metadata: {namespace: search, name: suggest}
- Broker.eventing.example.dev:
    - metadata: {namespace: shop, name: orders}
      status: {address: {url: "http://broker.events.svc/shop/orders"}}
    - metadata: {namespace: search, name: indexing}
      status: {address: {url: "http://broker.events.svc/search/indexing"}}
    - metadata: {namespace: billing, name: legacy}
      status: {address: {url: 8080}}
- Channel.messaging.example.dev:
    - metadata: {namespace: billing, name: payments}
      status: {address: {url: "http://payments-channel.billing.svc"}}
    - metadata: {namespace: billing, name: receipts}
      status:
        address: {url: "http://receipts-channel.billing.svc"}
        conditions: [{type: Ready, status: "False", reason: DispatcherDown, message: no dispatcher is running}]
