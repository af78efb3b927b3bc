FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
# go.mod names the oldest versions that work.
RUN xargs go get <hack/current-releases.txt
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -mod=mod -trimpath \
    -ldflags "-s -w -X github.com/duckwatch/duckwatch/internal/version.version=$VERSION" \
    -o /duckwatch ./cmd/duckwatch

FROM scratch
# For a kubeconfig whose server has a public certificate. In a pod the cluster's CA is mounted.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /duckwatch /
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/duckwatch"]
