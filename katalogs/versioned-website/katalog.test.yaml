x-old: &old { apiVersion: demo.orkestra.io/v1alpha1, kind: Website, metadata: { name: old } }

cases:
  - name: an old Website is converted, and then rendered as v1
    cr: { <<: *old, spec: { image: "nginx:1.27", theme: dark } }
    expect:
      converted:
        to: v1
        spec: { image: "nginx:1.27", replicas: 1, seo: { enabled: false }, theme: null }
      children:
        - kind: Deployment
          spec: { template: { spec: { containers: [{ env: [{ name: SEO, value: "false" }] }] } } }

  - name: a new Website has the default theme for old clients
    cr:
      apiVersion: demo.orkestra.io/v1
      kind: Website
      metadata: { name: new }
      spec: { image: "nginx:1.27", seo: { enabled: true } }
    expect:
      converted: { to: v1alpha1, spec: { theme: default, seo: null } }

  - name: the rules of v1 hold for an old Website too
    cr: { <<: *old, spec: { image: "nginx:1.27", replicas: 21 } }
    expect:
      denied: spec.replicas
