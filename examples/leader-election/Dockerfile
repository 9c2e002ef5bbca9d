# Build from the repository's root:
#   docker build -f examples/leader-election/Dockerfile -t leader-election:dev .
FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags="-s -w" -o /out/leader-election ./examples/leader-election

FROM scratch
COPY --from=build /out/leader-election /leader-election
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/leader-election"]
