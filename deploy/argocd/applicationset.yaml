# One release on each Argo CD cluster that has the label `crowdgauge: enabled`. See docs/fleet.md.
# The cluster's name is the site's id, and selects sites/NAME.yaml in the repository of sites.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: crowdgauge, namespace: argocd}
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - clusters:
        selector: {matchLabels: {crowdgauge: enabled}}
  # Removing a cluster from the fleet leaves its site running, with its data.
  syncPolicy: {preserveResourcesOnDeletion: true}
  template:
    metadata: {name: "crowdgauge-{{ .nameNormalized }}"}
    spec:
      project: default
      destination: {server: "{{ .server }}", namespace: crowdgauge}
      sources:
        - repoURL: https://git.example/crowdgauge.git
          # Set a cluster's annotation to upgrade that site before the others.
          targetRevision: '{{ index .metadata.annotations "crowdgauge-revision" | default "stable" }}'
          path: charts/crowdgauge
          helm:
            releaseName: crowdgauge
            valueFiles: ["$sites/sites/{{ .name }}.yaml"]
            valuesObject:
              siteId: "{{ .name }}"
              imageRegistry: registry.example/crowdgauge
              existingSecret: crowdgauge-keys
              monitoring: {serviceMonitor: true}
        - {repoURL: "https://git.example/sites.git", targetRevision: main, ref: sites}
      syncPolicy:
        automated: {prune: true}
        syncOptions: [CreateNamespace=true]
