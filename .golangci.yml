version: "2"

run:
  build-tags: [e2e]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - importas
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    importas:
      no-unaliased: true
      alias:
        - {pkg: knative.dev/pkg/apis, alias: kapis}
        - {pkg: knative.dev/pkg/apis/duck, alias: kduck}
        - {pkg: k8s.io/apimachinery/pkg/api/errors, alias: apierrors}
        - {pkg: k8s.io/apimachinery/pkg/apis/meta/v1, alias: metav1}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Errors from closing and printing may go unchecked.
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
