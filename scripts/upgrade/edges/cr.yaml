# The Deployments come first, so that they are there to be adopted.
apiVersion: apps/v1
kind: Deployment
metadata: { name: legacy }
spec:
  selector: { matchLabels: { app: legacy } }
  template:
    metadata: { labels: { app: legacy } }
    spec: { containers: [{ name: main, image: "legacy:1" }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: antique }
spec:
  selector: { matchLabels: { app: antique } }
  template:
    metadata: { labels: { app: antique } }
    spec: { containers: [{ name: main, image: "legacy:1" }] }
---
apiVersion: edges.orkestra.io/v1
kind: Site
metadata: { name: plain }
spec: { image: "site:1", token: true, elsewhere: recorded-chosen }
---
apiVersion: edges.orkestra.io/v1
kind: Site
metadata: { name: broken }
spec: { job: fail }
---
apiVersion: edges.orkestra.io/v1
kind: Site
metadata: { name: heir }
spec: { adopts: legacy }
---
apiVersion: edges.orkestra.io/v1
kind: Site
metadata: { name: late-heir }
spec: { adopts: antique }
---
apiVersion: edges.orkestra.io/v1
kind: Site
metadata: { name: leaving }
spec: { elsewhere: recorded-chosen }
---
apiVersion: edges.orkestra.io/v1
kind: Site
metadata: { name: stuck }
spec: { cleanup: fail }
---
apiVersion: edges.orkestra.io/v1
kind: Note
metadata: { name: memo }
spec: { text: stays }
---
apiVersion: edges.orkestra.io/v1
kind: Note
metadata: { name: torn }
spec: { text: goes }
---
apiVersion: edges.orkestra.io/v1
kind: Hooked
metadata: { name: scripted }
spec: { image: "job:1" }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: request
  labels: { edges.orkestra.io/request: "true" }
data: { image: "site:1" }
