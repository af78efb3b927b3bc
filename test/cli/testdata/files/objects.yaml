apiVersion: web.example/v1
kind: Site
metadata: {name: blog, namespace: default, labels: {app: blog}}
spec: {schedule: daily}
status:
  observedGeneration: 1
  address: {url: "https://blog.example"}
  conditions: [{type: Ready, status: true}]
---
apiVersion: web.example/v1
kind: Site
metadata: {name: broken, namespace: default}
status:
  address: {url: "https://broken.example:port"}
  conditions: [{type: Ready, status: 1, lastTransitionTime: today}]
---
apiVersion: web.example/v1
kind: Site
metadata: {name: hostile, namespace: default}
status:
  address: {url: "https://hostile.example"}
  conditions: [{type: Ready, status: "False", reason: "\e[2J\x9b", message: "two\nlines\a"}]
---
apiVersion: web.example/v1
kind: Site
metadata: {name: new, namespace: shop}
---
apiVersion: web.example/v1
kind: Site
metadata: {name: stale, namespace: shop}
status:
  observedGeneration: 0
  address: {url: "https://stale.example"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: world.example/v1
kind: Site
metadata: {name: earth}
status: {address: {url: "https://earth.example"}}
